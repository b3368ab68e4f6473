"""`pose`: bring the joints to given angles. It needs nothing of a robot but its joints."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds
from robustrl_ros.robots.description import Angle, Robot
from robustrl_ros.simulators.base import Start
from robustrl_ros.tasks.base import Extremes, Task, register_task


@register_task("pose")
class Pose(Task):
    """End with every joint within `tolerance` of `goal`. Without a goal, the operator marks each episode."""

    metrics: ClassVar[dict[str, str]] = {"goal_error": "rad", "peak_joint_speed": "", "energy": "J"}
    extremes: ClassVar[dict[str, Extremes]] = {"goal_error": (0.0, np.pi)}

    duration: Seconds = Field(10.0, ge=0.1)
    goal: list[Angle] | None = None
    tolerance: Angle = Field(0.02, gt=0)

    @classmethod
    def why_unsuited(cls, robot: Robot) -> str:
        return "it has tasks of its own" * (robot.floating or bool(robot.scenes))

    def observations(self) -> dict[str, Signal]:
        joints = tuple(self.robot.joints)
        if self.goal is not None and len(self.goal) != len(joints):
            raise InputError(f"expected an angle for each of {len(joints)} joints, not {len(self.goal)}", "goal")
        return {"goal": Signal((len(joints),), "rad", labels=joints, disturbable=False)} if self.goal else {}

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        return Start(np.zeros(len(self.robot.joints)), given={"goal": self.goal} if self.goal else {})

    def _miss(self, signals: Signals) -> np.ndarray:
        miss: np.ndarray = np.abs(signals["joint_position"] - (self.goal or np.nan)).max(axis=1)
        return miss

    def reward(self, signals: Signals) -> np.ndarray:
        return np.exp(-self._miss(signals) / 0.1)

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        shares = np.abs(signals["joint_velocity"]) / self.robot.column("max_speed")
        state["peak_joint_speed"] = np.maximum(state.get("peak_joint_speed", 0.0), shares.max(axis=1))
        state["energy"] = state.get("energy", 0.0) + signals["work"]

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        miss = self._miss(signals)
        return {"success": np.where(np.isnan(miss), np.nan, miss < self.tolerance), "goal_error": miss, **state}
