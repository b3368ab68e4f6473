"""A robot in a simulator, with a task."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import RECENT, Control, Interface, Signal
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.units import SECOND
from robustrl_ros.plants.base import Plant
from robustrl_ros.policies.height_scan_term import HEIGHT_SCAN
from robustrl_ros.shifts.course import COURSE, CourseParameter, no_course
from robustrl_ros.shifts.sensors import MAP_OFFSET
from robustrl_ros.simulators.base import Simulator, Start, Values
from robustrl_ros.simulators.height_scan import HeightScanner
from robustrl_ros.simulators.kinematic import KinematicSimulator
from robustrl_ros.simulators.mujoco_robot import MujocoSimulator
from robustrl_ros.simulators.terrain import Progress
from robustrl_ros.tasks.base import MAX_STEPS, Task
from robustrl_ros.tasks.manager import TaskManager
from robustrl_ros.tasks.signals import ORIENTATION, POSITION, XYZ

# Of a simulator's signals, those that a frame keeps.
_SCORED = ("joint_effort", "work", "base_position", "shove", "reflex", "ground_height", "stubbed", *Progress._fields)
_TERRAINS = {"roughness", COURSE}  # the parameters that a model must have room for
_IMU = {
    "orientation": ORIENTATION,
    "angular_velocity": Signal((3,), "rad/s", labels=XYZ, scale=1.0),
    "linear_velocity": Signal((3,), "m/s", labels=XYZ, scale=0.5),
}


def interface_of(task: Task, control: Control, simulator: Simulator) -> Interface:
    robot, joints, each = task.robot, tuple(task.robot.joints), (len(task.robot.joints),)
    steps = round(task.length() * SECOND / (simulator.physics_step * simulator.substeps))
    if not 1 <= steps <= MAX_STEPS:
        raise InputError(f"an episode must have 1 to {MAX_STEPS:,} control steps, not {steps:,}", "duration")
    observations = {
        "joint_position": Signal(each, "rad", labels=joints, scale=0.1),
        "joint_velocity": Signal(each, "rad/s", labels=joints, scale=1.0),
        **(_IMU if robot.floating else {}),
        **({"gripper_width": Signal((1,), "m", labels=("width",), scale=0.01)} if robot.gripper else {}),
        **({"tool_position": POSITION, "tool_orientation": ORIENTATION} if robot.tool else {}),
        **task.all_observations(),
    }
    target = Signal(each, "rad", labels=joints, center=control.pose)
    if robot.tool and task.scene():  # a Gymnasium action in [-1, 1] must reach the whole scene
        target = dataclasses.replace(target, scale=np.ptp(simulator.ranges, axis=1) / 2)
    actions = {
        "joint_target": target,
        **({"gripper": Signal((1,), labels=("gripper",), low=np.zeros(1), high=np.ones(1))} if robot.gripper else {}),
        "kp": Signal(each, labels=joints, disturbable=False, center=control.kp),
        "kd": Signal(each, labels=joints, disturbable=False, center=control.kd),
    }
    groups = robot.groups | ({"feet": robot.feet} if robot.feet else {})
    return Interface(observations, actions, simulator.physics_step, simulator.substeps, steps, robot.reference, groups)


class RobotPlant(Plant):
    def __init__(self, task: Task, control: Control | None, needs: frozenset[str]) -> None:
        """Shifts will set the parameters in `needs`. A task without a scene gets joints that only follow."""
        self.task, robot, scene = task, task.robot, task.whole_scene()
        self._terrains = needs & _TERRAINS
        self.control = control = task.default_control(control or robot.rest)
        self._mujoco = MujocoSimulator(robot, scene, control, needs) if scene else None
        self.simulator: Simulator = self._mujoco or KinematicSimulator(robot, control)
        self.interface = interface_of(task, control, self.simulator)
        self.parameters = self.simulator.parameters | task.parameters()
        self._scanner = HeightScanner(self.physics, scene.scan) if scene and scene.scan else None
        if self._scanner:
            self.parameters[MAP_OFFSET] = Parameter(np.zeros((1, 3)), "m")
        if COURSE in needs and self._mujoco and robot.floating:
            self.parameters[COURSE] = self._course(self._mujoco)
        if self._mujoco and self._mujoco.objects:
            self.parameters |= self._mujoco.objects.pose_parameters(self.parameters)
            self._check_start(self._mujoco)

    def _check_start(self, simulator: MujocoSimulator) -> None:
        try:
            (start,) = TaskManager(self.task, [0], simulator.ranges, flaw=simulator.overlap).starts
        except RunError as error:
            raise InputError(str(error), "scene") from None
        # Without what is drawn, so that the answer is the same for every seed.
        plain = dataclasses.replace(start, joint_offsets=0 * start.joint_offsets, offsets={})
        simulator.overlap(plain)
        if problem := self.task.why_no_start(simulator.trial_signals()):
            raise InputError(problem, "success")

    def _flaw(self, start: Start) -> str:
        return self.physics.overlap(start) or self.task.why_no_start(self.physics.trial_signals())

    def assumptions(self) -> list[str]:
        return self._mujoco.objects.assumptions() if self._mujoco and self._mujoco.objects else []

    def _course(self, simulator: MujocoSimulator) -> CourseParameter:
        route = self.task.accept_course()
        if route is None:
            return CourseParameter(no_course(), refusal=f"{self.task.name} sends the robot across no terrain")
        return CourseParameter(
            no_course(), at_reset_only=True, refusal=simulator.why_no_course(), uncrossable=route.uncrossable,
            commanded=route.distance, radius=simulator.radius, overrun=simulator.overrun,
        )  # fmt: skip

    @property
    def physics(self) -> MujocoSimulator:
        """Its simulator, for what only MuJoCo has."""
        if self._mujoco is None:
            raise InputError(f"this needs simulated episodes, and {self.task.name} has no simulator")
        return self._mujoco

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        self.manager = TaskManager(self.task, seeds, self.simulator.ranges, values, flaw=self._flaw)
        if self._mujoco:
            self._mujoco.shown, self._mujoco.seeds = self.shown, list(seeds)
        self.simulator.reset(self.manager.starts, self.manager.randoms, values)
        self._now = np.zeros(len(seeds), dtype=np.int64)
        self._map_offset = values.get(MAP_OFFSET, np.zeros((len(seeds), 1, 3)))
        return self._signals(np.zeros(len(seeds), dtype=int), np.tile(self.control.pose, (len(seeds), 1)))

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        self.simulator.step(controls, substeps, values)
        self._map_offset = values.get(MAP_OFFSET, self._map_offset)
        self._now = self._now + substeps * self.interface.physics_step
        return self._signals(substeps, controls["joint_target"][np.arange(len(substeps)), substeps - 1])

    def follow(self, trace: np.ndarray, step: int, values: Values, applied: np.ndarray, begun: bool) -> Signals:
        """In place of `step`: what a stand-in did in a control period. Until it has `begun`, no time passes."""
        self.physics.follow(trace, step, values)
        substeps = np.array([self.interface.substeps * begun])
        self._now = self._now + substeps * self.interface.physics_step
        return self._signals(substeps, applied)

    def _sense(self, ages: np.ndarray | None = None) -> dict[str, np.ndarray]:
        true = self.simulator.sense(ages)
        if self._scanner:
            true[HEIGHT_SCAN] = self._scanner.scan(np.zeros(1, dtype=int) if ages is None else ages, self._map_offset)
        return true | self.task.observe(true)

    def _signals(self, substeps: np.ndarray, applied: np.ndarray) -> dict[str, np.ndarray]:
        interface, batch, true = self.interface, len(substeps), self._sense() | {"applied_target": applied}
        judged = self.manager.judge(true, self._now, substeps * (interface.physics_step / SECOND))
        signals = {  # with no simulator, a picture is blank
            name: true[name] if name in true else np.zeros((batch, *signal.shape), signal.dtype)
            for name, signal in interface.observations.items()
            if name not in judged
        }
        signals |= {name: true[name] for name in (*_SCORED, "applied_target") if name in true}
        if self.recent_ages:
            older = self._sense(np.arange(1, interface.substeps))
            packed = np.concatenate([older[name] for name in interface.sensed], axis=1)
            signals[RECENT] = packed.reshape(batch, interface.substeps - 1, -1)
        self._last = signals | judged
        return dict(self._last)

    def suits(self, needs: frozenset[str]) -> bool:
        return needs & _TERRAINS == self._terrains

    @property
    def threaded(self) -> bool:
        return bool(self._mujoco and not any(motors.needs_python for motors in self._mujoco.running))

    def present(self, name: str) -> np.ndarray:
        return np.array([motors.limits.present(name) for motors in self.physics.running if motors.limits])

    def get_state(self) -> np.ndarray:
        return self.simulator.get_state()

    def set_state(self, states: np.ndarray) -> None:
        self.simulator.set_state(states)

    def keep(self, rows: np.ndarray) -> None:
        self._now, self._last = self._now[rows], {name: x[rows] for name, x in self._last.items()}
        self._map_offset = self._map_offset[rows]
        self.simulator.keep(rows)
        self.manager.keep(rows)

    def warm_up(self) -> None:
        if self._mujoco:
            self._mujoco.warm_up()

    def render(self) -> np.ndarray:
        ghosts, physics = self.task.ghost(self._last), self.physics
        shown = ghosts is not None and physics.viewed in physics.running
        return physics.render(ghosts[physics.running.index(physics.viewed)] if shown and ghosts is not None else None)

    def mujoco(self) -> tuple[Any, Any] | None:
        return (self._mujoco.viewed.model, self._mujoco.viewed.data) if self._mujoco else None

    def close(self) -> None:
        if self._mujoco:
            self._mujoco.close()
