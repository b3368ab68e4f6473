"""`drawer`: pull a drawer open by its handle. The success rule and the cost budget are RobustRLlib's."""

from __future__ import annotations

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import measured_in
from robustrl_ros.simulators.base import Start
from robustrl_ros.tasks.arm import SHARED_METRICS, ScriptedArmTask, distance
from robustrl_ros.tasks.base import register_task
from robustrl_ros.tasks.expert import UP, Expert, length, ramp, turn_to
from robustrl_ros.tasks.signals import POSITION

HANDLES = ((0.76, -0.15, 0.55), (0.84, 0.15, 0.65))  # the corners of the box that the shut drawer's is drawn from
OUTWARD = np.array([-1.0, 0.0, 0.0])
OPENED = 0.30  # m
Offset = Annotated[float, measured_in("m"), Field(ge=-0.2, le=0.2)]

FACING = np.array([0.5, 0.5, 0.5, 0.5])  # the hand points along x, with one finger above the other
PULL_TO = 0.35  # m
STAND_OFF = 0.12  # m before the handle, until the hand is lined up and open
BITE = 0.012  # m by which the tool point passes the bar, so that the bar lies well inside the pads


class DrawerExpert(Expert):
    reads = ("gripper_width", "handle_position", "drawer_opening")

    def aim(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        gap, width = signals["handle_position"] - signals["tool_position"], signals["gripper_width"]
        in_plane = rotations.from_vector(UP * signals["joint_position"][:, :1])  # a bar can be pinched at any yaw
        ahead, aside, turn = gap[:, :1], length(gap[:, 1:]), turn_to(rotations.multiply(in_plane, FACING), signals)
        around = (ahead < 0.004) & (ahead > -0.05) & (aside < 0.04)  # the bar is between the fingers
        unready = np.maximum(
            np.maximum(ramp(aside, 0.025, 0.08), ramp(length(turn), 0.2, 0.7)), ramp(width, 0.07, 0.05)
        )
        approach = ahead + BITE - STAND_OFF * unready * ~around
        pull = np.maximum(signals["drawer_opening"] - PULL_TO, -0.035)
        held = around * ramp(width, 0.032, 0.022)
        return np.concatenate([held * pull + (1 - held) * approach, gap[:, 1:]], axis=1), turn, around


@register_task("drawer")
class Drawer(ScriptedArmTask):
    """End with the drawer open by more than 0.30 m."""

    scene_name = "drawer"
    bodies = ("cabinet",)
    joints = ("drawer_joint",)
    movable = "object"
    expert_class = DrawerExpert
    metrics: ClassVar[dict[str, str]] = {"opening": "m", **SHARED_METRICS}
    cost_budget = 20.0

    cabinet_offset: Annotated[list[Offset], Field(min_length=3, max_length=3)] | None = None  # along x, y and z

    def observations(self) -> dict[str, Signal]:
        return {"handle_position": POSITION, "drawer_opening": Signal((1,), "m", labels=("opening",), scale=0.05)}

    def object_poses(self) -> dict[str, tuple[str, str | None]]:
        return {"handle": ("handle_position", None)} | super().object_poses()

    def object_joints(self) -> dict[str, str]:
        return {"drawer_joint": "drawer_opening"} | super().object_joints()

    def lay_out(self, start: Start, random: np.random.Generator, moved: np.ndarray) -> None:
        start.poses["cabinet"] = random.uniform(*HANDLES) + moved + (self.cabinet_offset or 0.0)

    def observe(self, signals: Signals) -> dict[str, np.ndarray]:
        opening = signals["drawer_joint"]
        return {"handle_position": signals["cabinet_position"] + opening * OUTWARD, "drawer_opening": opening}

    def reward(self, signals: Signals) -> np.ndarray:
        opened = np.clip(signals["drawer_opening"][:, 0] / OPENED, 0, 1)
        return 0.25 * np.exp(-distance(signals, "handle_position") / 0.1) + 0.75 * opened

    def achieved(self, signals: Signals) -> np.ndarray:
        return signals["drawer_opening"][:, 0] > OPENED

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"opening": signals["drawer_opening"][:, 0]}
