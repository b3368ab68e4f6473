"""A MuJoCo robot whose motors follow position targets by a PD law, evaluated at every physics step."""

from __future__ import annotations

import copy
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import RECENT, Control, Interface, Signal
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.plants.base import MAX_STEPS, Applied, Plant, Values
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics
from robustrl_ros.simulators.rendering import Camera

DEFAULT_PHYSICS_STEP = 0.002


def read_model(path: Path) -> mujoco.MjSpec:
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}", "model") from None
    return spec


def joint_limit_cost(positions: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """RobustRLlib's cost of a step: the mean depth of the joints into the last fifth of the way to a limit."""
    reach = np.abs(positions - ranges.mean(axis=1)) / (np.ptp(ranges, axis=1) / 2)
    return np.clip((reach - 0.8) / 0.2, 0, 1).mean(axis=1)


class Motors(Physics):
    """Physics with PD motors. Their gains come with each command; `kp`, `kd` and `gear` shifts scale them."""

    def __init__(self, layout: Layout, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        super().__init__(layout, model, data)
        self.commanded = (layout.parameters["kp"].nominal[:, 0], layout.parameters["kd"].nominal[:, 0])
        self.force = data.actuator_force

    def effective(self, name: str) -> np.ndarray:
        """The `kp` or `kd` that the motors really have."""
        nominal, gain = self.layout.parameters[name].nominal[:, 0], self.commanded[name == "kd"]
        if name in self.values:
            shifted = self.values[name][:, 0]
            gain = np.where(nominal > 0, gain * shifted / np.where(nominal > 0, nominal, 1), gain + shifted)
        return gain * self.value("gear")[:, 0]

    def set_gains(self, kp: np.ndarray, kd: np.ndarray) -> None:
        self.commanded = (kp, kd)
        self.retune()

    def retune(self, value: object = None) -> None:
        model, count, kp = self.model, len(self.layout.driven), self.effective("kp")
        model.actuator_gainprm[:count, 0], model.actuator_biasprm[:count, 1] = kp, -kp
        model.actuator_biasprm[:count, 2] = -self.effective("kd")
        limit = self.layout.strength * self.value("gear")[:, 0]
        model.actuator_forcerange[:count, 0], model.actuator_forcerange[:count, 1] = -limit, limit

    _set_kp = _set_kd = _set_gear = retune


class RobotPlant(Plant):
    """A subclass writes `place`, `sense` and `judge`.

    The model's own actuators give way to one motor for each joint, in the robot's order. `implicitfast` integrates
    their damping implicitly, which keeps a stiff wrist stable at 2 ms.
    """

    physics_class = Motors

    def __init__(
        self, spec: mujoco.MjSpec, robot: str, trunk: str, control: Control | None, duration: float,
        physics_step: float | None, observations: Mapping[str, Signal], actions: Mapping[str, Signal] | None = None,
    ) -> None:  # fmt: skip
        self.robot = load_robot(robot)
        self.control = control = control or self.robot.rest
        joints = tuple(self.robot.joints)
        step, substeps = _divide(control.rate, physics_step)
        steps = round(duration * SECOND / (step * substeps))
        if not 1 <= steps <= MAX_STEPS:
            raise InputError(f"an episode must have 1 to {MAX_STEPS:,} control steps, not {steps:,}", "duration")
        spec.option.timestep, spec.option.integrator = step / SECOND, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        limits = self.motorise(spec)
        model = spec.compile()
        if trunk not in [model.body(body).name for body in range(model.nbody)]:
            raise InputError(f"the model needs a body named {trunk}", "model")
        driven = np.array([model.joint(name).id for name in joints])
        self.layout = Layout(model, model.body(trunk).id, driven)
        self.layout.strength = limits
        self.positions, self.dofs = model.jnt_qposadr[driven], model.jnt_dofadr[driven]
        self.ranges = model.jnt_range[driven]
        self.parameters = self.layout.parameters
        for name, gains in (("kp", control.kp), ("kd", control.kd)):
            self.parameters[name] = Parameter(gains[:, None].astype(float), joints=joints, least=0.0)
        each = (len(joints),)
        self.interface = Interface(
            {
                "joint_position": Signal(each, "rad", labels=joints, scale=0.1),
                "joint_velocity": Signal(each, "rad/s", labels=joints, scale=1.0),
                **observations,
            },
            {
                "joint_target": Signal(each, "rad", labels=joints, center=control.pose),
                **(actions or {}),
                "kp": Signal(each, labels=joints, disturbable=False, center=control.kp),
                "kd": Signal(each, labels=joints, disturbable=False, center=control.kd),
            },
            step, substeps, steps, robot,
        )  # fmt: skip
        self.state: State = {}  # the subclass's own, for the episodes that are running
        self._pool: list[Motors] = []
        self._camera: Camera | None = None

    @abstractmethod
    def place(self, physics: Motors, random: np.random.Generator) -> None:
        """Set an episode's first state. The joints are at the default pose already."""

    @abstractmethod
    def sense(self, snapshots: np.ndarray) -> dict[str, np.ndarray]:
        """The sensed observations other than the joints', from rows that `snapshot` wrote."""

    @abstractmethod
    def judge(self, signals: dict[str, np.ndarray], snapshots: np.ndarray) -> dict[str, np.ndarray]:
        """`reward`, `cost`, `terminated`, the observations that are not sensed, and what the task scores from.

        `self.elapsed` is each episode's time in nanoseconds, and `self.dt` the last step's length in seconds.
        """

    def motorise(self, spec: mujoco.MjSpec) -> np.ndarray:
        """Add the motors, and return their torque limits: the model's own where its joints have them."""
        named = {joint.name: joint for joint in spec.joints}
        if missing := [name for name in self.robot.joints if name not in named]:
            raise InputError(f"the model has no joints named {', '.join(missing)}", "model")
        sensors = [sensor for sensor in spec.sensors if sensor.objtype == mujoco.mjtObj.mjOBJ_ACTUATOR]
        for element in [*sensors, *spec.keys, *spec.actuators]:
            spec.delete(element)
        limits = []
        for name, joint in self.robot.joints.items():
            limits.append(float(named[name].actfrcrange[1]) or joint.max_effort)
            named[name].actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE  # the motor holds it, so `gear` can raise it
            motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            motor.set_to_position(kp=1.0, kv=1.0)
            motor.gear[0], motor.ctrllimited, motor.inheritrange = 1, mujoco.mjtLimited.mjLIMITED_FALSE, 0
            motor.forcelimited, motor.forcerange = mujoco.mjtLimited.mjLIMITED_TRUE, [-limits[-1], limits[-1]]
        return np.array(limits)

    def snapshot_size(self) -> int:
        return int(self.layout.model.nq + self.layout.model.nv + len(self.dofs))

    def snapshot(self, physics: Motors, out: np.ndarray) -> None:
        """Write qpos, qvel and the motors' torques, then whatever else a subclass needs."""
        np.concatenate((physics.qpos, physics.qvel, physics.force), out=out)

    def drive(self, physics: Motors, controls: Signals, row: int, substeps: int, trace: np.ndarray) -> None:
        """Take one episode through a control period, with a snapshot in `trace` after each physics step."""
        model, data, ctrl, snapshot = physics.model, physics.data, physics.ctrl, self.snapshot
        targets, retunes = controls["joint_target"][row], self._retunes[row]
        for k in range(substeps):
            if retunes[k]:
                physics.set_gains(controls["kp"][row, k], controls["kd"][row, k])
            ctrl[:] = targets[k]
            mujoco.mj_step(model, data)
            snapshot(physics, trace[k])

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        while len(self._pool) < len(seeds):
            model = copy.copy(self.layout.model)
            self._pool.append(self.physics_class(self.layout, model, mujoco.MjData(model)))
        self.running, self.seeds, self.state = self.seated(self._pool, len(seeds)), list(seeds), {}
        self._applied = Applied(self.parameters)
        changes = self._applied.changes(values)
        trace = np.zeros((len(seeds), 1, self.snapshot_size()))
        for row, (physics, seed) in enumerate(zip(self.running, seeds, strict=True)):
            physics.restore()
            mujoco.mj_resetData(physics.model, physics.data)
            physics.set_gains(self.control.kp, self.control.kd)
            physics.apply(changes.get(row, {}))
            physics.qpos[self.positions] = self.control.pose
            self.place(physics, generator(seed, "initial state"))
            self.snapshot(physics, trace[row, 0])
        self.elapsed = np.zeros(len(seeds), dtype=np.int64)
        self._gains = np.tile(np.concatenate([self.control.kp, self.control.kd]), (len(seeds), 1, 1))
        rest = {name: np.full((len(seeds), 1, *s.shape), s.center) for name, s in self.interface.driven.items()}
        return self._signals(trace, np.zeros(len(seeds), dtype=int), rest)

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        for row, changes in self._applied.changes(values).items():
            self.running[row].apply(changes)
        gains = np.concatenate([self._gains, np.concatenate([controls["kp"], controls["kd"]], axis=2)], axis=1)
        self._retunes = (gains[:, 1:] != gains[:, :-1]).any(axis=2).tolist()
        self._gains = gains[np.arange(len(gains)), substeps][:, None]
        trace = np.zeros((len(substeps), substeps.max(), self.snapshot_size()))
        for row, (physics, count) in enumerate(zip(self.running, substeps.tolist(), strict=True)):
            self.drive(physics, controls, row, count, trace[row])
            physics.check()
        self.elapsed = self.elapsed + substeps * self.interface.physics_step
        return self._signals(trace, substeps, controls)

    def _signals(self, trace: np.ndarray, substeps: np.ndarray, controls: Signals) -> dict[str, np.ndarray]:
        model, interface = self.layout.model, self.interface
        rows, last = np.arange(len(trace)), np.maximum(substeps - 1, 0)
        self.dt = substeps * (interface.physics_step / SECOND)
        final, torques = trace[rows, last], slice(model.nq + model.nv, model.nq + model.nv + len(self.dofs))
        signals = self._sensed(final)
        signals["joint_effort"] = final[:, torques]
        signals["applied_target"] = controls["joint_target"][rows, last]
        power = np.abs(trace[..., torques] * trace[..., model.nq + self.dofs])
        signals["work"] = power.sum(axis=(1, 2)) * (interface.physics_step / SECOND)
        signals["truncated"] = np.zeros(len(trace), dtype=bool)
        signals.update(self.judge(signals, final))
        if self.recent_ages:
            ages = np.arange(1, interface.substeps)
            older = self._sensed(trace[rows[:, None], np.maximum(last[:, None] - ages, 0)].reshape(-1, trace.shape[2]))
            packed = np.concatenate([older[name] for name in interface.sensed], axis=1)
            signals[RECENT] = packed.reshape(len(trace), len(ages), -1)
        return signals

    def _sensed(self, snapshots: np.ndarray) -> dict[str, np.ndarray]:
        velocities = snapshots[:, self.layout.model.nq + self.dofs]
        return {"joint_position": snapshots[:, self.positions], "joint_velocity": velocities, **self.sense(snapshots)}

    def keep(self, rows: np.ndarray) -> None:
        self.running, self.seeds = [self.running[row] for row in rows], [self.seeds[row] for row in rows]
        self.elapsed, self._gains = self.elapsed[rows], self._gains[rows]
        keep(self.state, rows)
        keep(self._applied.values, rows)

    def camera(self) -> Camera:
        return Camera(self._pool[0].model, follow=int(self.layout.model.body_rootid[self.layout.trunk]))

    def render(self) -> np.ndarray:
        self._camera = self._camera or self.camera()
        return self._camera.shoot(self._pool[0].data)

    def mujoco(self) -> tuple[Any, Any]:
        return self._pool[0].model, self._pool[0].data

    def simulations(self) -> list[Motors]:
        return self.running

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None


def _divide(rate: float, physics_step: float | None) -> tuple[int, int]:
    """The physics step in nanoseconds, and how many make a control period. By default, the longest up to 2 ms."""
    ratio = 1 / rate / (physics_step or DEFAULT_PHYSICS_STEP)
    substeps = max(math.ceil(ratio - 1e-3), 1)
    if physics_step and abs(ratio - substeps) > 1e-3:
        raise InputError(f"must divide the policy's control period of {show(1 / rate, 's')}", "physics_step")
    return round(SECOND / rate / substeps), substeps
