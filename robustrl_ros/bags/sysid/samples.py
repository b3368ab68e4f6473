"""A log, low-pass filtered and thinned out. The same filter acts on motion and torque, so their equation still holds.

Differences are those of MuJoCo's `implicitfast` step: the torque of a step follows from the angle before it and the
speed after it. So what is fitted is what makes that simulator match.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from robustrl_ros.bags.sysid.motor_log import LONGEST_GAP, MotorLog
from robustrl_ros.core import rotations
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.measured import MAX_DELAY

WIDTH, REACH = 0.012, 3.5  # s, the Gaussian filter's deviation; and how many of those it reaches to each side
SPACING = 0.03  # s between samples, whose noise is then nearly independent
SLIDING = 0.25  # rad/s. A slower joint may stick, and its friction is then unknown
STUCK = 0.03  # of the filter's weight, that may lie where it does
NEAR_STOP, NEAR_LIMIT = 0.03, 0.8  # rad from the end of a range; and the share of `max_effort`


@dataclass
class Motion:
    """A row for each sample. Vectors are in the base's frame."""

    times: np.ndarray
    joints: np.ndarray
    speeds: np.ndarray  # before the step
    accelerations: np.ndarray
    speeds_after: np.ndarray
    directions: np.ndarray  # the filtered sign of the speed
    rate: np.ndarray
    rate_change: np.ndarray
    specific_force: np.ndarray  # at the IMU
    up: np.ndarray
    sliding: np.ndarray  # for each joint: it moves, clear of its stops

    def take(self, rows: np.ndarray) -> Motion:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})


class Samples:
    def __init__(self, log: MotorLog, robot: Robot, step: float) -> None:
        """`step` is the simulator's. Only moments with states and a command in force all around are kept."""
        self.log, self._step, self._most = log, step, NEAR_LIMIT * robot.column("max_effort")
        reach = np.arange(-round(REACH * WIDTH / step), round(REACH * WIDTH / step) + 1)
        centres = self._centres(step, reach[-1])
        steps, places = np.unique(centres[:, None] + reach, return_inverse=True)
        weights = np.exp(-((reach * step / WIDTH) ** 2) / 2)
        rows = np.arange(len(centres) + 1) * len(reach)
        self._filter = sparse.csr_array(
            (np.tile(weights / weights.sum(), len(centres)), places.ravel(), rows), (len(centres), len(steps))
        )
        self._times = log.times[0] + steps * step
        before, after = (
            {name: _at(t, log.times, x) for name, x in log.states.items()} for t in (self._times, self._times + step)
        )
        self._joints, self._speeds = before["joint_position"], after["joint_velocity"]
        low, high = robot.column("range").T
        stuck = (np.abs(self._speeds) < SLIDING) | (np.minimum(self._joints - low, high - self._joints) < NEAR_STOP)
        stuck |= np.abs(self._joints - after["joint_position"]) == 0
        parts = (
            self._times, self._joints, before["joint_velocity"], (self._speeds - before["joint_velocity"]) / step,
            self._speeds, np.sign(self._speeds), before["angular_velocity"],
            (after["angular_velocity"] - before["angular_velocity"]) / step, after["accelerometer"],
            -rotations.down(before["orientation"]),
        )  # fmt: skip
        self.motion = Motion(*[*(self._filter @ x for x in parts), self._filter @ stuck.astype(float) < STUCK])

    def _centres(self, step: float, reach: int) -> np.ndarray:
        """In steps since the first state."""
        log, every = self.log, max(round(SPACING / step), 1)
        stretches = np.split(log.times - log.times[0], np.flatnonzero(np.diff(log.times) > LONGEST_GAP) + 1)
        ends = [(int(np.ceil(own[0] / step)) + reach, int(own[-1] / step) - reach) for own in stretches]
        centres = np.concatenate([np.arange(first, last, every) for first, last in ends])
        # A robot that is limp may lie anywhere.
        times, limp = log.times[0] + centres * step, np.cumsum(np.concatenate([[1], ~log.commands["kp"].any(axis=1)]))
        first, last = (np.searchsorted(log.sent, times + shift) for shift in (-MAX_DELAY - reach * step, reach * step))
        return centres[(first > 0) & (limp[last] == limp[np.maximum(first - 1, 0)]) & (last < len(log.sent))]

    def torques(self, delay: float) -> tuple[np.ndarray, np.ndarray]:
        """What the motors were asked for, were each command this late; and whether that was within their limits."""
        commands, sent = self.log.commands, self.log.sent + delay
        last = np.searchsorted(sent, self._times + self._step) - 1
        share = np.clip((self._times + self._step - sent[last]) / self._step, 0, 1)[:, None]  # of the step, that it has

        def law(rows: np.ndarray) -> np.ndarray:
            own = {name: x[rows] for name, x in commands.items()}
            asked = (
                own["torque"] + own["kp"] * (own["target"] - self._joints) + own["kd"] * (own["speed"] - self._speeds)
            )
            return np.where(own["mode"] == 1, asked, np.inf)

        newer, older = law(last), law(last - 1)
        beyond = (np.abs(newer) > self._most) | ((np.abs(older) > self._most) & (share < 1))
        newer, older = (np.clip(x, -self._most, self._most) for x in (newer, older))
        return self._filter @ (share * newer + (1 - share) * older), self._filter @ beyond.astype(float) < 1e-3


def _at(times: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(times, known, column) for column in values.T])
