"""`reach`: bring the tool point to a goal."""

from __future__ import annotations

import dataclasses
from typing import ClassVar

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import Seconds
from robustrl_ros.simulators.base import Start
from robustrl_ros.tasks.arm import SHARED_METRICS, ScriptedArmTask, distance
from robustrl_ros.tasks.base import register_task
from robustrl_ros.tasks.expert import DOWN, Expert, turn_to
from robustrl_ros.tasks.signals import POSITION

GOALS = ((0.35, -0.3, 0.15), (0.65, 0.3, 0.5))  # the corners of the box that they are drawn from
TOLERANCE = 0.02  # m


class ReachExpert(Expert):
    reads = ("goal",)

    def aim(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        move = signals["goal"] - signals["tool_position"]
        return move, turn_to(DOWN, signals), np.zeros((len(move), 1))


@register_task("reach")
class Reach(ScriptedArmTask):
    """End with the tool point within 2 cm of a goal."""

    scene_name = "reach"
    movable = "goal"
    expert_class = ReachExpert
    metrics: ClassVar[dict[str, str]] = {"goal_error": "m", **SHARED_METRICS}

    duration: Seconds = 4.0

    def observations(self) -> dict[str, Signal]:
        return {"goal": dataclasses.replace(POSITION, disturbable=False)}

    def object_poses(self) -> dict[str, tuple[str, str | None]]:
        return {"goal": ("goal", None)} | super().object_poses()

    def lay_out(self, start: Start, random: np.random.Generator, moved: np.ndarray) -> None:
        start.poses["goal"] = start.given["goal"] = random.uniform(*GOALS) + moved

    def reward(self, signals: Signals) -> np.ndarray:
        return np.exp(-distance(signals, "goal") / 0.1)

    def achieved(self, signals: Signals) -> np.ndarray:
        return distance(signals, "goal") < TOLERANCE

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"goal_error": distance(signals, "goal")}
