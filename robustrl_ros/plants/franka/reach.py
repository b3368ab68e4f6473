"""`franka/reach`: bring the tool point to a goal."""

from __future__ import annotations

import dataclasses
from typing import ClassVar

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import Seconds
from robustrl_ros.plants.base import register_task
from robustrl_ros.plants.franka.arm import POSITION, Arm
from robustrl_ros.plants.franka.expert import DOWN, Expert, turn_to
from robustrl_ros.plants.franka.task import SHARED_METRICS, ArmTask, distance
from robustrl_ros.plants.robot import Motors

GOALS = ((0.35, -0.3, 0.15), (0.65, 0.3, 0.5))  # the corners of the box that they are drawn from
TOLERANCE = 0.02  # m


class ReachScene(Arm):
    observations: ClassVar = {"goal": dataclasses.replace(POSITION, disturbable=False)}
    movable = "goal"

    def lay_out(self, physics: Motors, random: np.random.Generator, moved: np.ndarray) -> None:
        physics.data.mocap_pos[0] = random.uniform(*GOALS) + moved

    def see(self, scene: np.ndarray, anchor: np.ndarray) -> dict[str, np.ndarray]:
        return {"goal": anchor}

    def progress(self, signals: Signals) -> np.ndarray:
        return np.exp(-distance(signals, "goal") / 0.1)


class ReachExpert(Expert):
    reads = ("goal",)

    def aim(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        move = signals["goal"] - signals["tool_position"]
        return move, turn_to(DOWN, signals), np.zeros((len(move), 1))


@register_task("franka/reach")
class Reach(ArmTask):
    """End with the tool point within 2 cm of a goal."""

    scene = "reach.xml"
    plant_class = ReachScene
    expert_class = ReachExpert
    metrics: ClassVar[dict[str, str]] = {"goal_error": "m", **SHARED_METRICS}

    duration: Seconds = 4.0

    def achieved(self, signals: Signals) -> np.ndarray:
        return distance(signals, "goal") < TOLERANCE

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"goal_error": distance(signals, "goal")}
