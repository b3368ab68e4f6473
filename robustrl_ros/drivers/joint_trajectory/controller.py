"""What `joint_trajectory_controller` does with a message, as on Jazzy with `interpolate_from_desired_state`."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.core.units import SECOND

_FIELDS = ("positions", "velocities", "accelerations", "effort")
_RESTING = float(np.finfo(np.float32).eps)  # rad/s


def nanoseconds_of(time: Any) -> int:
    return int(time.sec * SECOND + time.nanosec)


def objection(message: Any, joints: Sequence[str], age: int) -> str | None:
    """Why the controller would drop it. `age` is the nanoseconds since its stamp, or 0 if it has none."""
    names, times = list(message.joint_names), [nanoseconds_of(point.time_from_start) for point in message.points]
    if sorted(names) != sorted(joints):
        return f"it must name each of {', '.join(joints)} once, and no other joint"
    if not times:
        return "it has no points"
    for index, point in enumerate(message.points):
        for field in _FIELDS:
            count = len(getattr(point, field))
            if count != len(joints) and (count or field == "positions"):
                return f"point {index} has {count} {field} for {len(joints)} joints"
        if index and times[index] <= times[index - 1]:
            return f"point {index} does not come after point {index - 1}"
    if age > times[-1]:
        return "by its stamp it has ended already"
    if any(abs(speed) > _RESTING for speed in message.points[-1].velocities):
        return "its last point has a velocity"
    return None


@dataclass
class Trajectory:
    """`points` is (points, position | velocity | acceleration | effort, joints). The first is where it starts from."""

    times: list[int]
    points: np.ndarray
    orders: list[int]  # how many of position, velocity and acceleration each point gives

    @classmethod
    def holding(cls, position: np.ndarray) -> Trajectory:
        return cls([0], np.pad(position[None, None], ((0, 0), (0, 3), (0, 0))), [3])

    @classmethod
    def read(cls, message: Any, joints: Sequence[str]) -> Trajectory:
        """Its times count from its start, until it is `joined` to the one that it replaces."""
        points, places = np.zeros((len(message.points), 4, len(joints))), [joints.index(n) for n in message.joint_names]
        for row, point in zip(points, message.points, strict=True):
            for values, field in zip(row, _FIELDS, strict=True):
                values[places] = getattr(point, field) or 0
        orders = [
            1 + bool(point.velocities) + bool(point.velocities and point.accelerations) for point in message.points
        ]
        return cls([nanoseconds_of(point.time_from_start) for point in message.points], points, orders)

    def joined(self, before: Trajectory, now: int, start: int) -> Trajectory:
        ahead = min(bisect.bisect_right(self.times, now - start), len(self.times) - 1)
        if ahead:  # it is under way: the controller samples it where it has got to
            return Trajectory([start + time for time in self.times], self.points, self.orders)
        times = [now, *(max(start + time, now) for time in self.times)]
        return Trajectory(times, np.concatenate([before.sample(now)[None], self.points]), [3, *self.orders])

    def sample(self, now: int) -> np.ndarray:
        """Linear between positions, cubic with velocities, and quintic with accelerations."""
        after = bisect.bisect_right(self.times, now)
        if after == len(self.times):
            last: np.ndarray = self.points[-1]
            return last
        a, b, span = self.points[after - 1], self.points[after], self.times[after] - self.times[after - 1]
        s, seconds, order = (now - self.times[after - 1]) / span, span / SECOND, min(self.orders[after - 1 : after + 1])
        scale = seconds ** np.arange(3)[:, None]
        coefficients = _HERMITE[order] @ np.concatenate([(a[:3] * scale)[:order], (b[:3] * scale)[:order]])
        return np.concatenate([_derivatives(s, order) @ coefficients / scale, a[3:] + s * (b[3:] - a[3:])])


def _derivatives(s: float, order: int) -> np.ndarray:
    """The value, slope and curvature at `s` of each power in a polynomial with `2 * order` coefficients."""
    n = np.arange(2 * order)
    return np.array([np.ones(2 * order), n, n * (n - 1)]) * s ** np.maximum(n - np.arange(3)[:, None], 0)


_HERMITE = {n: np.linalg.inv(np.concatenate([_derivatives(0.0, n)[:n], _derivatives(1.0, n)[:n]])) for n in (1, 2, 3)}
