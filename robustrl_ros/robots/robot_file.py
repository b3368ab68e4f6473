"""A robot's joints, rest pose and gains, from `config/robots/`."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.interface import Control
from robustrl_ros.core.options import Options, check_format
from robustrl_ros.core.resources import shipped


class Joint(Options):
    position: float
    kp: float = Field(0.0, ge=0)  # 0 where the robot's own controller keeps its gains to itself
    kd: float = Field(0.0, ge=0)
    max_effort: float = Field(gt=0)
    max_speed: float = Field(gt=0)
    range: tuple[float, float]

    @model_validator(mode="after")
    def _rests_in_range(self) -> Joint:
        if not self.range[0] <= self.position <= self.range[1]:
            raise InputError(f"{self.position:g} is not within the joint's range {list(self.range)}", "position")
        return self


class Robot(Options):
    format: int
    rate: float = Field(ge=1, le=2000)  # Hz, for a policy that states none
    joints: dict[str, Joint] = Field(min_length=1, max_length=200)
    hardware: dict[str, Any] = Field({})  # the defaults of a scenario's keys of these names
    safety: dict[str, Any] = Field({})

    def column(self, field: str) -> np.ndarray:
        return np.array([getattr(joint, field) for joint in self.joints.values()])

    @property
    def rest(self) -> Control:
        return Control(self.rate, self.column("position"), self.column("kp"), self.column("kd"))

    def joint(self, typed: str) -> str:
        """The joint's own name; the user may leave `_joint` off."""
        known = {name.lower() for name in self.joints}
        short = typed.lower() not in known and f"{typed.lower()}_joint" in known
        return choose("joint", f"{typed}_joint" if short else typed, self.joints)


def robot_file(name: str) -> Path:
    """A shipped robot's, or one of the user's in the folder that `ROBUSTRL_ROBOTS` names."""
    folder = os.environ.get("ROBUSTRL_ROBOTS")
    own = {path.stem: path for path in sorted(Path(folder).expanduser().glob("*.yaml"))} if folder else {}
    robots = own | shipped("robots")
    return robots[choose("robot", name, robots)]


@functools.cache
def load_robot(name: str) -> Robot:
    document = read_document(robot_file(name))
    with document.placing():
        check_format(document.data, 1, "robots")
        return Robot.build(document.data)
