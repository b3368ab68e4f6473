"""What the Franka's tasks share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control
from robustrl_ros.core.resources import resource
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds, measured_in
from robustrl_ros.plants.base import Extremes, Task
from robustrl_ros.plants.franka.arm import Arm
from robustrl_ros.plants.franka.expert import Expert, ExpertSource
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.robots.robot_file import load_robot

SHARED_METRICS = {
    "reflex": "ratio", "time_achieved": "s", "peak_joint_speed": "", "peak_tool_speed": "m/s", "energy": "J",
}  # fmt: skip


def distance(signals: Signals, name: str) -> np.ndarray:
    """From the tool point to the position in the signal `name`."""
    return np.linalg.norm(signals[name] - signals["tool_position"], axis=1)


class ArmTask(Task):
    """A subclass names its scene, plant and expert, and writes `achieved` and `measure`."""

    robot = "franka"
    levels = "franka"
    scene: ClassVar[str]
    plant_class: ClassVar[type[Arm]]
    expert_class: ClassVar[type[Expert]]
    extremes: ClassVar[dict[str, Extremes]] = {"goal_error": (0.0, 0.5), "opening": (0.0, None), "lift": (0.0, None)}

    duration: Seconds = 8.0
    initial_noise: float = Field(0.05, ge=0, le=0.2)  # rad, the standard deviation about the default pose
    max_lead: Annotated[float, measured_in("rad")] | None = Field(None, gt=0)  # of a target over its joint
    physics_step: Seconds | None = Field(None, ge=1e-4, le=0.0025)  # the grasps' contacts need two steps in 5 ms

    def achieved(self, signals: Signals) -> np.ndarray:
        """Whether an episode that ended at this frame would be a success, but for a reflex."""
        raise NotImplementedError

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        """The task's own metrics, at the last frame."""
        raise NotImplementedError

    def files(self) -> list[Path]:
        return [resource("sim", "franka", name) for name in (self.scene, "table.xml", "fr3.xml")]

    def plant(self, control: Control | None, needs: frozenset[str]) -> Arm:
        return self.plant_class(self, control)

    def expert(self) -> PolicySource:
        return ExpertSource(self.expert_class)

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        if state:
            speed = np.linalg.norm(signals["tool_position"] - state["tool"], axis=1) / dt
            state["time_achieved"] = state["time_achieved"] + self.achieved(signals) * dt
            shares = np.abs(signals["joint_velocity"]) / load_robot("franka").column("max_speed")
            state["peak_joint_speed"] = np.maximum(state["peak_joint_speed"], shares.max(axis=1))
            state["peak_tool_speed"] = np.maximum(state["peak_tool_speed"], speed)
            state["energy"] = state["energy"] + signals["work"]
            state["reflex"] = np.maximum(state["reflex"], signals.get("reflex", 0))
        else:
            state.update(dict.fromkeys(SHARED_METRICS, np.zeros(len(dt))))
        state["tool"] = signals["tool_position"]

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        scores = self.measure(signals) | {name: state[name] for name in SHARED_METRICS}
        if "reflex" not in signals:  # a real arm's reflex shows as a stop
            scores["reflex"] = np.where(state["peak_joint_speed"] > 1, 1, np.nan)
        return {"success": self.achieved(signals) & (scores["reflex"] != 1), **scores}
