"""`franka/table`: whatever is on the user's own table. It has no simulator, and the operator judges each episode."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, field_validator

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Control, Signal, camera_signal
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.pictures import Instruction, Size
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds
from robustrl_ros.plants.bare import Angle, Bare, BareTask
from robustrl_ros.plants.base import register_task
from robustrl_ros.plants.franka.arm import GRIPPER, HAND, OPEN
from robustrl_ros.policies.vla.kinematics import tool_pose
from robustrl_ros.robots.robot_file import load_robot

_TAKEN = ("instruction", "time", "goal", "reward", "cost", "work", "done", "latency", "terminated", "truncated")
_PREFIXES = ("joint_", "tool_", "gripper", "object_", "handle_", "drawer_", "applied_", "contact_", "stop_")


@register_task("franka/table")
class Table(BareTask):
    """Do what the `instruction` says, on a real table, within `duration`. The operator marks each episode."""

    robot = "franka"
    levels = "franka"
    metrics: ClassVar[dict[str, str]] = {"peak_joint_speed": "", "energy": "J"}

    instruction: Annotated[list[Instruction], one_or_many, Field(min_length=1, max_length=1000)]  # taken in turn
    cameras: Annotated[list[str], one_or_many, Field(max_length=8)] | None = None  # those of a VLA's card
    image_size: Size | None = None  # the card's, or 224 px square
    home: list[Angle] | None = Field(None, min_length=7, max_length=7)  # the policy's default pose
    duration: Seconds = Field(30.0, ge=0.1)

    @field_validator("cameras")
    @classmethod
    def _fit_for_topics(cls, names: list[str]) -> list[str]:
        for name in names:
            if not re.fullmatch(r"[a-z][a-z0-9]{0,30}(_[a-z0-9]{1,30}){0,3}", name):
                raise InputError(f"a camera's name is made of small letters, digits and _, unlike {name[:80]!r}")
            if name in _TAKEN or name.startswith(_PREFIXES):
                raise InputError(f"{name} is, or could be, the name of another signal; choose another")
        return names

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        self.cameras = self._fit_for_topics(list(cameras)) if self.cameras is None else self.cameras
        self.image_size = self.image_size or max(cameras.values(), default=None)

    def plant(self, control: Control | None, needs: frozenset[str]) -> Bare:
        if self.goal is not None:
            raise InputError("the operator judges this task, so it takes none", "goal")
        control = control or load_robot("franka").rest
        plant = Bare(self, dataclasses.replace(control, pose=np.array(self.home)) if self.home else control)
        images: dict[str, Signal] = dict.fromkeys(self.cameras or (), camera_signal(*self.image_size or (224, 224)))
        observations = {**plant.interface.observations, **HAND, **images, "instruction": INSTRUCTION}
        actions = {"joint_target": plant.interface.actions["joint_target"], **GRIPPER, **plant.interface.actions}
        plant.interface = dataclasses.replace(plant.interface, observations=observations, actions=actions)
        return plant

    def kinematic_signals(self, position: np.ndarray, command: Signals) -> dict[str, np.ndarray]:
        tool = dict(zip(("tool_position", "tool_orientation"), tool_pose(position), strict=True))
        width = OPEN * (1 - np.clip(command["gripper"], 0, 1))
        return tool | {"gripper_width": width, "instruction": np.array(self.instruction[:1] * len(position))}

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        return {"success": np.full(len(signals["joint_position"]), np.nan), **state}
