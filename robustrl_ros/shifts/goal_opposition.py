"""A shift of the action that needs the true position, so the plant applies it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from robustrl_ros.core.stage import Context
from robustrl_ros.shifts.base import register_shift
from robustrl_ros.shifts.plant import PlantShift

GOAL_OPPOSITION = "goal_opposition"
"""Its parameter. A plant's `present` is the size of the last action's part along the line to the goal, and the share of
the change that the action's bounds let through."""


@register_shift("oppose_goal", "action")
class OpposeGoal(PlantShift):
    """Takes away this share of the action's part along the straight line to the goal, in a PointMaze."""

    parameter = GOAL_OPPOSITION
    unit = "share"
    limits = (0.0, 2.0)
    test_severity = 0.6
    every_step = True

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        return values + context.severity[..., None] * (1 - values)  # a second takes its share of what the first left

    def read_back(self, present: Callable[[str], np.ndarray], context: Context) -> None:
        size, delivered = present(GOAL_OPPOSITION).T
        context.record("dose", context.severity[:, 0] * delivered, size)
