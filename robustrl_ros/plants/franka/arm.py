"""The FR3, driven as franka_ros2 drives it: a PD torque that is limited in rate, to which the robot adds gravity."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import mujoco
import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Signal
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.plants.franka.nominal import JOINTS, NominalArm
from robustrl_ros.plants.franka.reflexes import CollisionDetector, too_fast
from robustrl_ros.plants.robot import Motors, RobotPlant, joint_limit_cost, read_model
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics
from robustrl_ros.simulators.rendering import Camera

if TYPE_CHECKING:
    from robustrl_ros.plants.franka.task import ArmTask

TORQUE_RATE = 1000.0  # N·m/s
OPEN = 0.08  # m between the fingers
GRIP = 40.0  # N from each finger. Against the fingers' damping in fr3.xml, it moves the width at 0.1 m/s
GRIP_DEPTH = 0.002  # m; a width commanded this far inside an object gives the whole grip
FINGERS = slice(JOINTS, JOINTS + 2)

POSITION = Signal((3,), "m", labels=("x", "y", "z"), scale=0.05)
ORIENTATION = Signal((4,), "rad", "orientation", labels=("w", "x", "y", "z"), scale=0.1)
HAND = {
    "gripper_width": Signal((1,), "m", labels=("width",), scale=0.01),
    "tool_position": POSITION,
    "tool_orientation": ORIENTATION,
}
GRIPPER = {"gripper": Signal((1,), labels=("gripper",), low=np.zeros(1), high=np.ones(1))}


class ArmMotors(Motors):
    """Torque motors. The rate limit lies between the PD law and the motor, so MuJoCo's own servos cannot stand in."""

    def __init__(self, layout: Layout, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        super().__init__(layout, model, data)
        self.nominal = NominalArm()
        self.torque = np.zeros(JOINTS)  # the last that was commanded, without gravity
        self.joints, self.speeds = self.qpos[:JOINTS], self.qvel[:JOINTS]
        sensed = (self.nominal.position, self.nominal.orientation, data.mocap_pos.reshape(-1))
        self.collisions, self.collided = CollisionDetector(self), False
        self.recorded = (self.qpos, self.qvel, self.force[:JOINTS], *sensed)

    def retune(self, value: object = None) -> None:
        self.kp, self.kd, self.gear = self.effective("kp"), self.effective("kd"), self.value("gear")[:, 0]
        self.most = self.layout.strength * self.gear
        self.least = -self.most
        self.model.actuator_forcerange[:JOINTS] = np.stack([self.least, self.most], axis=1)

    _set_kp = _set_kd = _set_gear = retune

    def adopt(self, other: Physics) -> None:
        assert isinstance(other, ArmMotors)
        super().adopt(other)
        self.torque = other.torque
        self.nominal.move(self.joints)

    def _set_goal(self, value: np.ndarray) -> None:
        """`Arm.lay_out` reads it."""

    _set_object = _set_goal


class Arm(RobotPlant):
    """A subclass names its `observations`, and writes `lay_out`, `see` and `progress`."""

    physics_class = ArmMotors
    observations: ClassVar[Mapping[str, Signal]]
    movable: ClassVar[str]  # the parameter by which a `move` shift displaces the layout

    def __init__(self, task: ArmTask, control: Control | None) -> None:
        self.task = task
        observations = {**HAND, **self.observations}
        spec = read_model(task.files()[0])
        self.furnish(spec)
        super().__init__(spec, "franka", "fr3_hand", control, task.duration, task.physics_step, observations, GRIPPER)
        actions = dict(self.interface.actions)  # a Gymnasium action in [-1, 1] must reach the whole scene
        actions["joint_target"] = dataclasses.replace(actions["joint_target"], scale=np.ptp(self.ranges, axis=1) / 2)
        self.interface = dataclasses.replace(self.interface, actions=actions)
        model = self.layout.model
        self._tool = model.nq + model.nv + JOINTS  # in a snapshot
        self._fit_parameters()

    def furnish(self, spec: mujoco.MjSpec) -> None:
        """Add what the scene's file does not have."""

    def _fit_parameters(self) -> None:
        """Offer no parameter, and no body, on which a shift would report a dose and do nothing."""
        model, parameters = self.layout.model, self.parameters
        del parameters["size"]  # the tool pose comes from the nominal kinematics, and would no longer be true
        parameters[self.movable] = Parameter(np.zeros((1, 3)), "m", at_reset_only=True)
        moves = [bool(model.body_dofnum[model.body_weldid[body]]) for body in range(model.nbody)]
        for name in ("mass", "inertia", "com", "payload", "force"):
            bodies = tuple(body if free else "" for body, free in zip(parameters[name].bodies, moves, strict=True))
            parameters[name] = dataclasses.replace(parameters[name], bodies=bodies)
        touches = model.geom_contype | model.geom_conaffinity
        bodies = tuple(
            body if solid else "" for body, solid in zip(parameters["friction"].bodies, touches, strict=True)
        )
        parameters["friction"] = dataclasses.replace(parameters["friction"], bodies=bodies)

    @abstractmethod
    def lay_out(self, physics: Motors, random: np.random.Generator, moved: np.ndarray) -> None:
        """Draw the episode's scene, and displace it by `moved`."""

    @abstractmethod
    def see(self, scene: np.ndarray, anchor: np.ndarray) -> dict[str, np.ndarray]:
        """`observations`, from the qpos that follows the robot's own and the positions of the mocap bodies."""

    @abstractmethod
    def progress(self, signals: Signals) -> np.ndarray:
        """The reward a second, from 0 to 1."""

    def motorise(self, spec: mujoco.MjSpec) -> np.ndarray:
        limits = super().motorise(spec)
        for motor in spec.actuators:
            motor.set_to_motor()
        hand = spec.add_actuator(name="hand", target="width", trntype=mujoco.mjtTrn.mjTRN_TENDON)
        hand.set_to_position(kp=GRIP / GRIP_DEPTH)
        hand.forcelimited, hand.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, [-GRIP, GRIP]
        return limits

    def place(self, physics: Motors, random: np.random.Generator) -> None:
        assert isinstance(physics, ArmMotors)
        start = physics.joints + self.task.initial_noise * random.standard_normal(JOINTS)
        physics.joints[:], physics.qpos[FINGERS], physics.torque = np.clip(start, *self.ranges.T), OPEN / 2, 0 * start
        physics.nominal.move(physics.joints)
        physics.collisions, physics.collided = CollisionDetector(physics), False
        moved = physics.value(self.movable)[0]
        self.lay_out(physics, random, moved)
        if moved.any():
            mujoco.mj_fwdPosition(physics.model, physics.data)
            contacts = physics.data.contact
            for geoms in contacts.geom[contacts.dist < -1e-4]:
                names = " and ".join(physics.model.body(body).name for body in physics.model.geom_bodyid[geoms])
                raise RunError(f"with the {self.movable} moved so far, {names} start inside each other")

    def snapshot_size(self) -> int:
        return int(self._tool + 7 + 3 * self.layout.model.nmocap)

    def snapshot(self, physics: Motors, out: np.ndarray) -> None:
        assert isinstance(physics, ArmMotors)
        np.concatenate(physics.recorded, out=out)

    def drive(self, physics: Motors, controls: Signals, row: int, substeps: int, trace: np.ndarray) -> None:
        assert isinstance(physics, ArmMotors)
        model, data, ctrl, nominal = physics.model, physics.data, physics.ctrl, physics.nominal
        joints, speeds, motors, torque = physics.joints, physics.speeds, ctrl[:JOINTS], physics.torque
        targets, retunes = controls["joint_target"][row], self._retunes[row]
        widths = [OPEN * (1 - min(max(closed, 0), 1)) for closed in controls["gripper"][row, :, 0].tolist()]
        stride, lead = np.full(JOINTS, TORQUE_RATE * model.opt.timestep), self.task.max_lead
        for k in range(substeps):
            if retunes[k]:
                physics.set_gains(controls["kp"][row, k], controls["kd"][row, k])
            error = targets[k] - joints
            if lead:
                error = np.minimum(np.maximum(error, -lead), lead)
            wanted = np.minimum(np.maximum(physics.kp * error - physics.kd * speeds, physics.least), physics.most)
            torque = np.minimum(np.maximum(wanted, torque - stride), torque + stride)
            np.add(torque, physics.gear * nominal.gravity, out=motors)
            ctrl[JOINTS] = widths[k]
            mujoco.mj_step(model, data)
            nominal.move(joints)
            np.concatenate(physics.recorded, out=trace[k])
            physics.collisions.record()
        physics.torque = torque
        if physics.collisions.feel():
            physics.collided = True

    def _signals(self, trace: np.ndarray, substeps: np.ndarray, controls: Signals) -> dict[str, np.ndarray]:
        first_speed = self.layout.model.nq
        fast = too_fast(trace[..., :JOINTS], trace[..., first_speed : first_speed + JOINTS]).any(axis=(1, 2))
        collided = [isinstance(physics, ArmMotors) and physics.collided for physics in self.running]
        return super()._signals(trace, substeps, controls) | {"reflex": fast | np.array(collided)}

    def sense(self, snapshots: np.ndarray) -> dict[str, np.ndarray]:
        tool = self._tool
        return {
            "gripper_width": snapshots[:, FINGERS].sum(axis=1, keepdims=True),
            "tool_position": snapshots[:, tool : tool + 3],
            "tool_orientation": snapshots[:, tool + 3 : tool + 7],
            **self.see(snapshots[:, FINGERS.stop : self.layout.model.nq], snapshots[:, tool + 7 :]),
        }

    def judge(self, signals: dict[str, np.ndarray], snapshots: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "reward": self.progress(signals) * self.dt,
            "cost": joint_limit_cost(signals["joint_position"], self.ranges),
            "terminated": np.zeros(len(snapshots), dtype=bool),
        }

    def camera(self) -> Camera:
        return Camera(self._pool[0].model, lookat=(0.45, 0, 0.36), distance=1.7, azimuth=65, elevation=-20)
