"""One episode of a robot whose motors follow position targets by a PD law, evaluated at every physics step."""

from __future__ import annotations

from collections.abc import Mapping

import mujoco
import numpy as np

from robustrl_ros.core.errors import choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.measured import MeasuredJoint
from robustrl_ros.simulators.base import Start
from robustrl_ros.simulators.motor_limits import MotorLimits, limit_parameters
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics, as_slice
from robustrl_ros.simulators.nominal_arm import NominalArm
from robustrl_ros.simulators.reflexes import ReflexDetector

_LIMITED, _UNLIMITED = mujoco.mjtLimited.mjLIMITED_TRUE, mujoco.mjtLimited.mjLIMITED_FALSE
_BEYOND_THE_STATE = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)  # kept in `MjData`
_IN_THE_DATA = {"force", "kick", "torque_noise", "position_noise", "velocity_noise", "start_offset", "start_state"}
_LIMITS_DEPEND_ON = frozenset({"torque_speed", "discharge", "heat", "damping", "dry_friction"})


def add_motors(spec: mujoco.MjSpec, robot: Robot) -> np.ndarray:
    """Replace the model's actuators by a motor for each joint, in the robot's order, and then one for a gripper.

    Returns the torque limits.
    """
    named = {joint.name: joint for joint in spec.joints}
    sensors = [sensor for sensor in spec.sensors if sensor.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR]
    for element in [*sensors, *spec.keys, *spec.actuators]:
        spec.delete(element)
    limits = []
    for typed, joint in robot.joints.items():
        with within("model"):
            name = choose("joint", typed, named)
        limits.append(float(named[name].actfrcrange[1]) * robot.efforts_from_model or joint.max_effort)
        named[name].actfrclimited = _UNLIMITED  # the motor holds the limit, so that `gear` can raise it
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_position(kp=1.0, kv=1.0)
        motor.gear[0], motor.ctrllimited, motor.inheritrange = 1, _UNLIMITED, 0
        motor.forcelimited, motor.forcerange = _LIMITED, [-limits[-1], limits[-1]]
        if robot.torque_rate:
            motor.set_to_motor()
    if gripper := robot.gripper:
        with within("gripper", "tendon"):
            tendon = choose("tendon", gripper.tendon, [each.name for each in spec.tendons])
        hand = spec.add_actuator(name="hand", target=tendon, trntype=mujoco.mjtTrn.mjTRN_TENDON)
        hand.set_to_position(kp=gripper.force / gripper.depth)
        hand.forcelimited, hand.forcerange = _LIMITED, [-gripper.force, gripper.force]
    return np.array(limits)


def motor_parameters(robot: Robot, control: Control) -> dict[str, Parameter]:
    """What shifts can change about the motors. Every model has a `gear` of 1, unless it was measured."""
    gains = {"kp": control.kp, "kd": control.kd}
    joints = tuple(robot.joints)
    tuning = {name: Parameter(gain[:, None].astype(float), joints=joints, least=0.0) for name, gain in gains.items()}
    if robot.measured:
        found = (robot.measured.joints.get(name, MeasuredJoint()).strength for name in joints)
        strength = np.array([[own.value if own else 1.0] for own in found])
        tuning["gear"] = Parameter(strength, "factor", joints=joints, least=0.0)
    return tuning | limit_parameters(robot)


class Motors(Physics):
    """MuJoCo's own servos. `implicitfast` integrates their damping implicitly, which keeps a stiff wrist stable.

    Their gains come with each command; `kp`, `kd` and `gear` shifts scale them. Real motors' limits are written into
    the servos' force ranges before each physics step.
    """

    start: Start  # of the episode that it runs

    def __init__(self, layout: Layout, model: mujoco.MjModel, robot: Robot, max_lead: float | None = None) -> None:
        super().__init__(layout, model, mujoco.MjData(model))
        self.robot, self.max_lead, self.count = robot, max_lead, len(robot.joints)
        self.positions = as_slice(model.jnt_qposadr[layout.driven])
        self.dofs = as_slice(model.jnt_dofadr[layout.driven])
        self.commanded = (layout.parameters["kp"].nominal[:, 0], layout.parameters["kd"].nominal[:, 0])
        self.force, self._motor_ctrl = self.data.actuator_force[: self.count], self.ctrl[: self.count]
        self.force_range = model.actuator_forcerange[: self.count]
        self.limits = MotorLimits(robot, layout.strength, model.opt.timestep) if robot.motors else None
        self._limiting: MotorLimits | None = None  # the same, where the motors are not ideal
        self.nominal = NominalArm(robot) if robot.tool else None
        self.reflexes: ReflexDetector | None = None
        self.tripped = False  # a contact has tripped a reflex in this episode
        tool = (self.nominal.position, self.nominal.orientation) if self.nominal else ()
        poses = (self.data.xpos, self.data.xquat, self.data.site_xpos) if layout.reports_poses else ()
        flat = [x.reshape(-1) for x in (self.data.mocap_pos, *tool, *poses)]
        self.snapshot = (self.qpos, self.qvel, self.force, *flat)
        remembers = model.nplugin or model.opt.enableflags & _BEYOND_THE_STATE
        self._servos_only = not (robot.tool or robot.torque_rate or robot.gripper or layout.reports_poses or remembers)

    @property
    def needs_python(self) -> bool:
        """Whether anything but new targets must happen between its physics steps."""
        return not self._servos_only or self._limiting is not None

    @property
    def model_key(self) -> bytes | int:
        """The same for episodes whose models are known to be equal."""
        return self._gains_key if self.values.keys() <= _IN_THE_DATA else id(self)

    @property
    def joints(self) -> np.ndarray:
        joints: np.ndarray = self.qpos[self.positions]
        return joints

    @property
    def speeds(self) -> np.ndarray:
        speeds: np.ndarray = self.qvel[self.dofs]
        return speeds

    def begin(self) -> None:
        """Call it once the joints are where the episode starts."""
        if self.nominal:
            self.nominal.move(self.joints)
            self.reflexes = ReflexDetector(self, self.robot, self.nominal) if self.robot.reflexes else None
        self.tripped = False
        if self.limits:
            self.limits.state[:], self.limits.heat[:] = 0, self.value("heat")[:, 0]
            self._configure_limits()

    def apply(self, changes: Mapping[str, np.ndarray]) -> None:
        super().apply(changes)
        if self.limits and (not _LIMITS_DEPEND_ON.isdisjoint(changes) or (self._limiting and "gear" in changes)):
            self._configure_limits()

    def _configure_limits(self) -> None:
        """A maker's friction includes the model's own, so only what it has beyond that is added."""
        limits, model, nominal = self.limits, self.model, self.layout.model
        assert limits
        discharge = self.value("discharge").item() if self.robot.battery else 0.0
        limits.configure(self.value("torque_speed"), self.value("heat")[:, 0], discharge, self.gear)
        self._limiting = limits if limits.active else None
        self._retune()
        for name, field in (("dry_friction", "dof_frictionloss"), ("damping", "dof_damping")):
            getattr(self, f"_set_{name}")(self.value(name))
            beyond = np.maximum(getattr(limits, name) - getattr(nominal, field)[self.dofs], 0)
            getattr(model, field)[self.dofs] += limits.friction * beyond

    def get_state(self) -> np.ndarray:
        return np.concatenate([super().get_state(), self.limits.state if self.limits else ()])

    def set_state(self, state: np.ndarray) -> None:
        if self.limits:
            state, self.limits.state[:] = np.split(state, [-len(self.limits.state)])
        super().set_state(state)
        self.update_poses()

    def _shifted(self, name: str) -> np.ndarray:
        """The `kp` or `kd` that the motors have before their `gear`."""
        nominal, gain = self.layout.parameters[name].nominal[:, 0], self.commanded[name == "kd"]
        if name in self.values:
            shifted = self.values[name][:, 0]
            gain = np.where(nominal > 0, gain * shifted / np.where(nominal > 0, nominal, 1), gain + shifted)
        return gain

    def set_gains(self, kp: np.ndarray, kd: np.ndarray) -> None:
        self.commanded, self._gains_key = (kp, kd), kp.tobytes() + kd.tobytes()
        self._retune()

    def _retune(self, value: object = None) -> None:
        self._ungeared = self._shifted("kp"), self._shifted("kd")
        self._set_gear(self.value("gear"))

    def _set_gear(self, value: np.ndarray) -> None:
        self.gear = value[:, 0]
        self.kp, self.kd = self._ungeared[0] * self.gear, self._ungeared[1] * self.gear
        self.most = self.layout.strength * self.gear
        self.least = -self.most
        model, count = self.model, self.count
        model.actuator_forcerange[:count, 0], model.actuator_forcerange[:count, 1] = self.least, self.most
        if not self.robot.torque_rate:
            model.actuator_gainprm[:count, 0], model.actuator_biasprm[:count, 1] = self.kp, -self.kp
            model.actuator_biasprm[:count, 2] = -self.kd

    _set_kp = _set_kd = _set_torque_speed = _set_discharge = _set_heat = _retune

    def _set_roughness(self, value: np.ndarray) -> None:
        """These are read at the start of an episode, or by the cameras."""

    _set_light = _set_texture = _set_camera_position = _set_camera_turn = _set_roughness
    _set_start_offset = _set_start_state = _set_roughness

    def aim(self, target: np.ndarray) -> None:
        """Set the motors for one physics step."""
        self._motor_ctrl[:] = target

    def step(self) -> None:
        if limits := self._limiting:
            self.force_range[:, 0], self.force_range[:, 1] = limits.bounds(self.speeds)
        mujoco.mj_step(self.model, self.data)
        if limits:
            limits.use(self.force, self.speeds)
        if self.nominal:
            self.nominal.move(self.joints)
        if self.reflexes:
            self.reflexes.record()
        self.update_poses()

    def update_poses(self) -> None:
        """A physics step leaves the bodies' poses as they were before it."""
        if self.layout.reports_poses:
            mujoco.mj_kinematics(self.model, self.data)

    def drive(self, controls: Signals, row: int, retunes: list[bool], trace: np.ndarray) -> None:
        """Go through a control period, with a snapshot in each row of `trace`. New gains come where `retunes`."""
        targets, gripper = controls["joint_target"][row], self.robot.gripper
        widths = (gripper.width * (1 - np.clip(controls["gripper"][row, :, 0], 0, 1))).tolist() if gripper else []
        for k, out in enumerate(trace):
            if retunes[k]:
                self.set_gains(controls["kp"][row, k], controls["kd"][row, k])
            self.aim(targets[k])
            if widths:
                self.ctrl[self.count] = widths[k]
            self.step()
            np.concatenate(self.snapshot, out=out)
        if self.reflexes and self.reflexes.feel():
            self.tripped = True
        self.check()


class TorqueMotors(Motors):
    """An arm's: the PD law's torque is limited in rate, and the robot then adds gravity's."""

    nominal: NominalArm

    def begin(self) -> None:
        super().begin()
        self.torque = np.zeros(self.count)  # the last that was commanded, without gravity's
        self._stride = np.full(self.count, self.robot.torque_rate * self.model.opt.timestep)

    def aim(self, target: np.ndarray) -> None:
        error = target - self.joints
        if self.max_lead:
            error = np.minimum(np.maximum(error, -self.max_lead), self.max_lead)
        self.exert(self.kp * error - self.kd * self.speeds)

    def exert(self, wanted: np.ndarray, rate_limited: bool = True) -> None:
        torque = np.minimum(np.maximum(wanted, self.least), self.most)
        if rate_limited:
            torque = np.minimum(np.maximum(torque, self.torque - self._stride), self.torque + self._stride)
        self.torque = torque
        np.add(torque, self.gear * self.nominal.gravity, out=self._motor_ctrl)

    def get_state(self) -> np.ndarray:
        return np.concatenate([super().get_state(), self.torque])

    def set_state(self, state: np.ndarray) -> None:
        super().set_state(state[: -self.count])
        self.torque = state[-self.count :]
        self.nominal.move(self.joints)
