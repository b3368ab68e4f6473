"""What the tasks of an arm share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds, measured_in
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.robots.description import Robot
from robustrl_ros.simulators.base import Scene, Start
from robustrl_ros.tasks.base import Extremes, Task
from robustrl_ros.tasks.expert import Expert, ExpertSource

VIEW = ((0.45, 0.0, 0.36), 1.7, 65, -20)  # of the table
SHARED_METRICS = {
    "reflex": "ratio", "time_achieved": "s", "peak_joint_speed": "", "peak_tool_speed": "m/s", "energy": "J",
}  # fmt: skip


def distance(signals: Signals, name: str) -> np.ndarray:
    """From the tool point to the position in the signal `name`."""
    return np.linalg.norm(signals[name] - signals["tool_position"], axis=1)


class ArmTask(Task):
    """It tallies the `SHARED_METRICS`. A subclass writes `achieved`."""

    duration: Seconds = 8.0
    initial_noise: float = Field(0.05, ge=0, le=0.2)  # rad, the standard deviation about the default pose
    max_lead: Annotated[float, measured_in("rad")] | None = Field(None, gt=0)  # of a target over its joint
    physics_step: Seconds | None = Field(None, ge=1e-4, le=0.0025)  # the grasps' contacts need two steps in 5 ms

    def achieved(self, signals: Signals) -> np.ndarray:
        """Whether an episode that ended at this frame would be a success, but for a reflex."""
        raise NotImplementedError

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        tool = signals["tool_position"] if self.robot.tool else np.zeros((len(dt), 3))
        if state:
            speed = np.linalg.norm(tool - state["tool"], axis=1) / dt
            state["time_achieved"] = state["time_achieved"] + self.achieved(signals) * dt
            shares = np.abs(signals["joint_velocity"]) / self.robot.column("max_speed")
            state["peak_joint_speed"] = np.maximum(state["peak_joint_speed"], shares.max(axis=1))
            state["peak_tool_speed"] = np.maximum(state["peak_tool_speed"], speed)
            state["energy"] = state["energy"] + signals["work"]
            state["reflex"] = np.maximum(state["reflex"], signals.get("reflex", 0))
        else:
            state.update(dict.fromkeys(SHARED_METRICS, np.zeros(len(dt))))
        state["tool"] = tool


class ScriptedArmTask(ArmTask):
    """One with an expert, in a scene that the robot's file names.

    A subclass names its expert and its scene's parts, and writes `lay_out`, `achieved` and `measure`.
    """

    scene_name: ClassVar[str]  # among the robot file's `scenes`
    bodies: ClassVar[tuple[str, ...]] = ()  # of the scene, that it observes
    joints: ClassVar[tuple[str, ...]] = ()
    movable: ClassVar[str]  # the parameter by which a `move` shift displaces the layout
    expert_class: ClassVar[type[Expert]]
    extremes: ClassVar[dict[str, Extremes]] = {"goal_error": (0.0, 0.5), "opening": (0.0, None), "lift": (0.0, None)}

    def lay_out(self, start: Start, random: np.random.Generator, moved: np.ndarray) -> None:
        """Draw the episode's layout into `start`, and displace it by `moved`."""
        raise NotImplementedError

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        """The task's own metrics, at the last frame."""
        raise NotImplementedError

    @classmethod
    def why_unsuited(cls, robot: Robot) -> str:
        suited = robot.gripper and cls.scene_name in robot.scenes
        return "" if suited else f"it needs a `gripper`, and {cls.scene_name} among its `scenes`"

    def scene(self) -> Scene:
        model = self.robot.scenes[self.scene_name]
        return Scene(model, self.physics_step, self.bodies, self.joints, max_lead=self.max_lead, view=VIEW)

    def parameters(self) -> dict[str, Parameter]:
        return {self.movable: Parameter(np.zeros((1, 3)), "m", at_reset_only=True)}

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        moved = values.get(self.movable, np.zeros((1, 3)))[0]
        offsets = self.initial_noise * random.standard_normal(len(self.robot.joints))
        self.lay_out(start := Start(offsets, moved=self.movable * bool(moved.any())), random, moved)
        return start

    def expert(self) -> PolicySource:
        return ExpertSource(self.expert_class, self.robot)

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        scores = self.measure(signals) | {name: state[name] for name in SHARED_METRICS}
        if "reflex" not in signals:  # a real arm's reflex shows as a stop
            scores["reflex"] = np.where(state["peak_joint_speed"] > 1, 1, np.nan)
        return {"success": self.achieved(signals) & (scores["reflex"] != 1), **scores}
