"""A robot's joints, rest pose and gains, from `config/robots/`."""

from __future__ import annotations

import functools

import numpy as np

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import choose
from robustrl_ros.core.interface import Control
from robustrl_ros.core.options import Options
from robustrl_ros.core.resources import shipped


class Joint(Options):
    position: float
    kp: float
    kd: float
    max_effort: float
    max_speed: float


class Robot(Options):
    format: int
    rate: float  # Hz, for a policy that states none
    joints: dict[str, Joint]

    def column(self, field: str) -> np.ndarray:
        return np.array([getattr(joint, field) for joint in self.joints.values()])

    @property
    def rest(self) -> Control:
        return Control(self.rate, self.column("position"), self.column("kp"), self.column("kd"))

    def joint(self, typed: str) -> str:
        """The joint's own name; the user may leave `_joint` off."""
        return choose("joint", f"{typed}_joint" if f"{typed.lower()}_joint" in self.joints else typed, self.joints)


@functools.cache
def load_robot(name: str) -> Robot:
    robots = shipped("robots")
    return Robot.build(read_document(robots[choose("robot", name, robots)]).data)
