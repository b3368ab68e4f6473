"""The Franka Hand: one motion at a time, each run to its end. A new goal waits for the last."""

from __future__ import annotations

import collections
from dataclasses import dataclass

from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.simulators.motors import Motors

_GRIPPER = load_robot("franka").gripper
assert _GRIPPER
OPEN, GRIP, JOINTS = _GRIPPER.width, _GRIPPER.force, 7
SPEED = 0.1  # m/s, of the width: the driver's default, and the model's fastest
EPSILON = 0.005  # m, the driver's default
MAX_FORCE = 70.0  # N
_ARRIVED, _STALL_TIME = 5e-4, 0.1  # m; s in which it must move by a fifth of what its speed asks


@dataclass
class Motion:
    width: float
    speed: float = SPEED
    force: float | None = None  # of a grasp, which closes until it meets something, and succeeds if that is at `width`
    inner: float = EPSILON
    outer: float = EPSILON
    delay: float = 0.0  # s before it starts
    success: bool | None = None  # None until it has ended

    @property
    def possible(self) -> bool:
        return 0 <= self.width <= OPEN and 0 < self.speed < float("inf") and 0 <= (self.force or 0) < float("inf")


class Hand:
    def __init__(self, physics: Motors) -> None:
        self._physics, self._dt = physics, float(physics.model.opt.timestep)
        self.motions: collections.deque[Motion] = collections.deque()
        self._mark: tuple[float, float] | None = None  # the time and width at the last look for a stall
        self._hold(OPEN, GRIP)

    @property
    def width(self) -> float:
        return float(self._physics.qpos[JOINTS] + self._physics.qpos[JOINTS + 1])

    def step(self) -> None:
        if not self.motions:
            return
        motion, physics, width = self.motions[0], self._physics, self.width
        if motion.delay > self._dt:
            motion.delay -= self._dt
            return
        target, stride = motion.width if motion.force is None else 0.0, motion.speed * self._dt
        if self._mark is None:
            self._mark = (physics.data.time, width)
            self._hold(width, GRIP)
        physics.ctrl[JOINTS] = min(max(target, physics.ctrl[JOINTS] - stride), physics.ctrl[JOINTS] + stride)
        arrived, stalled = abs(width - target) < _ARRIVED, False
        if physics.data.time - self._mark[0] >= _STALL_TIME:
            stalled = abs(width - self._mark[1]) < min(motion.speed, SPEED) * _STALL_TIME / 5
            self._mark = (physics.data.time, width)
        if motion.force is None and (arrived or stalled):
            self._hold(target if arrived else width, GRIP)
            self._end(arrived)
        elif motion.force is not None and (arrived or stalled):
            self._hold(0.0, min(motion.force, MAX_FORCE))
            self._end(motion.width - motion.inner <= width <= motion.width + motion.outer)

    def stop(self, only: Motion | None = None) -> None:
        """End every motion, or just one."""
        if only is None or (self.motions and self.motions[0] is only):
            self._hold(self.width, GRIP)
            self._mark = None
        for motion in self.motions:
            if only is None or motion is only:
                motion.success = False
        self.motions = collections.deque(motion for motion in self.motions if motion.success is None)

    def _hold(self, width: float, force: float) -> None:
        self._physics.ctrl[JOINTS], self._physics.model.actuator_forcerange[JOINTS] = width, (-force, force)

    def _end(self, success: bool) -> None:
        self.motions.popleft().success, self._mark = success, None
