"""The robot makers' message packages. To add one, define a `Package` in any file of its maker's folder."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from rosbags.typesys import get_types_from_msg

from robustrl_ros.messages.definitions import Field, from_rosbags


class Checksum(Protocol):
    def read(self, data: bytes) -> object:
        """Raises `Malformed` unless the message's checksum matches."""

    def renewed(self, data: bytes) -> bytes:
        """The message with the checksum of what it now holds."""


class Variants(NamedTuple):
    """Robots that send the same message, and have only some of its joints."""

    field: str  # that says which it is
    robots: Mapping[int, str]


class RobotState(NamedTuple):
    """How a maker's state message becomes signals."""

    robot: str  # its joints are the first values of each `joint_` signal, in the order of its robot file
    signals: Mapping[str, str]  # the path of each one's field
    tick: str  # the field that holds the robot's own clock
    tick_length: int  # ns
    accelerometer: str | None = None  # the path of that field
    variants: Variants | None = None


class MotorCommand(NamedTuple):
    """The paths of a command's fields. Torque is `torque + kp (target - q) + kd (speed - dq)` where `mode` is 1."""

    target: str
    speed: str
    torque: str
    kp: str
    kd: str
    mode: str


class Traits(NamedTuple):
    sensor: bool = False  # only sensors publish this type, so it cannot command or stop a robot
    checksum: Checksum | None = None
    state: RobotState | None = None
    command: MotorCommand | None = None  # its motors are in the order of the state's


class Package(NamedTuple):
    """As much of a package as the bridges and stand-ins use. DDS matches its types by name and layout."""

    name: str
    field_lists: dict[str, str]  # by `msg/Name`. A comma ends a field, and a bar ends the goal, request or result
    traits: Mapping[str, Traits] = {}  # by `msg/Name`


def interface_text(field_list: str) -> str:
    """As a `.msg`, `.srv` or `.action` file has it."""
    return re.sub(r" *\| *", "\n---\n", field_list).replace(", ", "\n") + "\n"


def message_types(package: str, field_lists: Mapping[str, str]) -> dict[str, list[Field]]:
    types: dict[str, list[Field]] = {}
    for name, fields in field_lists.items():
        if name.startswith("msg/"):
            types |= from_rosbags(get_types_from_msg(interface_text(fields), f"{package}/{name}"))
    return types


@functools.cache
def packages() -> dict[str, Package]:
    found = pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}.")
    modules = [importlib.import_module(module.name) for module in found]
    return {x.name: x for module in modules for x in vars(module).values() if isinstance(x, Package)}


def traits_of(type_name: str) -> Traits:
    """Of any type, such as `sensor_msgs/msg/Imu`. One that no maker's folder describes has none."""
    package, _, name = type_name.partition("/")
    return packages()[package].traits.get(name, Traits()) if package in packages() else Traits()
