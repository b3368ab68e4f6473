"""How `joint_trajectory_controller` on Jazzy carries out a trajectory, and judges its action's goal."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory, nanoseconds_of

STOPPED = 0.01  # rad/s: the controller's default `stopped_velocity_tolerance`
_ERASE, _EPSILON = -1.0, float(np.finfo(np.float32).eps)


class Code(enum.IntEnum):
    """The `error_code`s of FollowJointTrajectory that the controller uses."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class Tolerances(NamedTuple):
    """`path` and `goal` are (position | velocity, joints). Infinity is no limit."""

    path: np.ndarray
    goal: np.ndarray
    goal_time: float  # s after the last point

    @classmethod
    def default(cls, joints: int) -> Tolerances:
        return cls(np.full((2, joints), np.inf), np.repeat([[np.inf], [STOPPED]], joints, axis=1), np.inf)

    @classmethod
    def read(cls, request: Any, joints: Sequence[str]) -> Tolerances:
        """Raises `ValueError` where the controller gives up all of a goal's tolerances for its own."""
        path, goal, goal_time = cls.default(len(joints))
        for limits, stated in ((path, request.path_tolerance), (goal, request.goal_tolerance)):
            usual = limits.copy()
            for each in stated:
                if each.name not in joints:
                    raise ValueError(f"there is no joint {each.name!r}")
                column = joints.index(each.name)
                _limit(each.acceleration, np.inf)  # it is checked, but no acceleration is measured to hold to it
                for row, value in enumerate((each.position, each.velocity)):
                    limits[row, column] = _limit(value, usual[row, column])
        return cls(path, goal, _limit(nanoseconds_of(request.goal_time_tolerance) / SECOND, goal_time))


def _limit(stated: float, usual: float) -> float:
    if abs(stated - _ERASE) < _EPSILON:
        return np.inf
    if stated < 0:
        raise ValueError(f"{stated:g} is negative, and not the -1 that lifts a limit")
    return stated if stated > 0 else usual


class Outcome(NamedTuple):
    status: str  # succeeded, aborted or canceled
    code: Code
    reason: str


@dataclass(eq=False)
class Goal:
    tolerances: Tolerances
    ended: Callable[[Outcome], None]
    outcome: Outcome | None = None

    def end(self, status: str, code: Code = Code.SUCCESSFUL, reason: str = "") -> None:
        if self.outcome is None:
            self.outcome = Outcome(status, code, reason)
            self.ended(self.outcome)

    def abort(self, reason: str, code: Code = Code.INVALID_GOAL) -> None:
        self.end("aborted", code, reason)


class Progress(NamedTuple):
    """The controller at one moment."""

    trajectory: Trajectory
    clock: int
    time_from_start: int
    goal: Goal | None

    @property
    def reference(self) -> np.ndarray:
        """(position | velocity | acceleration | effort, joints)"""
        return self.trajectory.sample(self.clock)


class Execution:
    """A message on the topic replaces the motion alone. The goal stays, and so do the last goal's tolerances."""

    def __init__(self, joints: Sequence[str], position: np.ndarray) -> None:
        self._joints = joints
        self.clock = 0  # ns. It follows the physics, or time that is skipped would jerk the arm
        self.goal: Goal | None = None
        self._tolerances: Tolerances | None = None  # until the first goal there is nothing to judge
        self.hold(position)

    def hold(self, position: np.ndarray) -> None:
        self.trajectory, self._start, self._holding = Trajectory.holding(position), self.clock, True

    def follow(self, trajectory: Trajectory, wait: int, goal: Goal | None) -> None:
        """It starts in `wait` nanoseconds, which are negative if it should have started already."""
        if goal:
            self.abort("a new goal took its place")
            self.goal, self._tolerances = goal, goal.tolerances
        self._start, self._holding, self._fresh = self.clock + wait, False, True
        self.trajectory = trajectory.joined(self.trajectory, self.clock, self._start)

    def abort(self, reason: str, code: Code = Code.INVALID_GOAL) -> None:
        if self.goal:
            self.goal.abort(reason, code)
        self.goal = None

    def cancel(self, position: np.ndarray) -> None:
        if self.goal:
            self.goal.end("canceled")
            self.hold(position)
        self.goal = None

    @property
    def progress(self) -> Progress:
        return Progress(self.trajectory, self.clock, self.clock - self._start, self.goal)

    def update(self, position: np.ndarray, velocity: np.ndarray, step: int) -> np.ndarray:
        """Judge the motion so far, give the reference for the next `step` nanoseconds, and go on by those."""
        reference = self.trajectory.sample(self.clock)
        if self._tolerances and not self._holding:
            error = np.abs(reference[:2] - (position, velocity))
            if violation := self._judge(error, self._tolerances):
                self.abort(*violation)
                self.hold(position)
                reference = self.trajectory.sample(self.clock)
        self.clock += step
        return reference

    def _judge(self, error: np.ndarray, tolerances: Tolerances) -> tuple[str, Code] | None:
        overdue, fresh, self._fresh = self.clock - self.trajectory.times[-1], self._fresh, False
        if (overdue < 0 or fresh) and (excess := self._excess(error, tolerances.path)):
            return f"on the path, {excess}", Code.PATH_TOLERANCE_VIOLATED
        if overdue < 0:
            return None
        if excess := self._excess(error, tolerances.goal):
            if overdue / SECOND > tolerances.goal_time:
                return f"{tolerances.goal_time:g} s after the last point, {excess}", Code.GOAL_TOLERANCE_VIOLATED
        elif self.goal:
            self.goal.end("succeeded")
            self.goal, self._holding = None, True
        return None

    def _excess(self, error: np.ndarray, limits: np.ndarray) -> str:
        if not (over := error > limits).any():
            return ""
        row, column = np.argwhere(over)[0]
        unit = ("rad", "rad/s")[row]
        return f"{self._joints[column]} was off by more than its tolerance of {limits[row, column]:g} {unit}"
