"""Which standard ROS message carries which signal. docs/wire-format.md is the specification."""

from __future__ import annotations

import array
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, Imu, JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.frames import COMPANION, STANDARD_SIGNALS, Entry, axes
from robustrl_ros.messages.serialised import Template

STANDING = -1  # the episode of a trial that is not scored: a legged robot that keeps its balance between episodes
MAX_LABELLED = 512  # elements of a signal in `values`
_TYPES = {"joint_states": JointState, "imu": Imu, "odom": Odometry, "joint_trajectory": JointTrajectory, "image": Image}


class Tick(NamedTuple):
    """Which step of which episode a frame belongs to."""

    trial: int  # counts the episodes of a run, over all its conditions
    condition: str
    episode: int
    seed: int
    step: int
    now: int  # ns since the episode began
    stamp: int  # ns on the run's clock, which never goes back
    last: bool = False  # the plant's final frame, which gets no command
    continues: bool = False  # on hardware: the robot has been under the policy since the last trial


def message_type(part: str) -> Any:
    return DiagnosticArray if part == COMPANION else _TYPES.get(part.partition("/")[0], JointState)


def _own_part(name: str, signal: Signal | None) -> str | None:
    if signal and signal.kind == "image" and signal.shape[2] in (1, 3):
        return "image/" + re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return STANDARD_SIGNALS[name][0] if name in STANDARD_SIGNALS else None


def part_of(name: str, signal: Signal) -> str:
    """The topic that carries one of a plant's signals."""
    plain = len(signal.shape) < 2 and signal.size <= MAX_LABELLED
    return COMPANION if signal.kind == "text" else _own_part(name, signal) or ("values" if plain else "arrays")


def parts_of(signals: Mapping[str, Signal]) -> list[str]:
    """The topics of an edge that carries `signals`, and perhaps others that have no message of their own."""
    parts = filter(None, (_own_part(name, signal) for name, signal in signals.items()))
    return [*dict.fromkeys(parts), "values", "arrays", COMPANION]


def to_time(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // SECOND, nanosec=nanoseconds % SECOND)


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * SECOND + stamp.nanosec)


def status(name: str, values: Mapping[str, object]) -> DiagnosticStatus:
    return DiagnosticStatus(name=name, values=[KeyValue(key=key, value=str(value)) for key, value in values.items()])


def values_of(entry: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in entry.values}


def joints_of(signals: Mapping[str, Signal]) -> dict[str, list[str]]:
    """The joints that each part names."""
    labelled = [name for name in ("joint_position", "joint_target") if name in signals]
    return {STANDARD_SIGNALS[name][0]: list(signals[name].labels) for name in labelled}


def lay_out(frame: Frame, signals: Mapping[str, Signal]) -> list[Entry]:
    entries, parts = [], parts_of(signals)
    for name, x in frame.signals.items():
        shape, text = x.shape[1:], x.dtype.kind == "U"
        part = COMPANION if text else _own_part(name, signals.get(name))
        if part not in parts:
            part = "values" if signals and len(shape) < 2 and x.size <= MAX_LABELLED else "arrays"
        entries.append(Entry(name, str(part), "str" if text else x.dtype.name, shape))
    return entries


def part_template(
    part: str, entries: list[Entry], signals: Mapping[str, Signal], period: int
) -> tuple[Template, list[str]]:
    """The message of a part that carries `entries`, and the signals that fill it, in order."""
    message, names, joints = message_type(part)(), [entry.name for entry in entries], joints_of(signals).get(part, [])
    shape, paths = entries[0].shape, [path for name in names for path in STANDARD_SIGNALS.get(name, ("", []))[1]]
    if part == "joint_states":
        message.name = joints
        for entry, field in zip(entries, paths, strict=True):
            setattr(message, field, [0.0] * math.prod(entry.shape))
    elif part == "imu":
        message.header.frame_id, message.linear_acceleration_covariance[0] = "imu", -1.0  # -1: not measured
    elif part == "odom":
        message.header.frame_id, message.child_frame_id = "world", "imu"
        if "base_position" in names:
            names, paths = [*names, "orientation"], paths + axes("pose.pose.orientation", "wxyz")
    elif part == "joint_trajectory":
        message.joint_names = joints
        for index in range(math.prod(shape[:-1])):
            start = Duration(sec=index * period // SECOND, nanosec=index * period % SECOND)
            message.points.append(JointTrajectoryPoint(positions=[0.0] * shape[-1], time_from_start=start))
    elif part.startswith("image/"):
        message.header.frame_id, (message.height, message.width, channels) = names[0], shape
        message.encoding, message.step = "rgb8" if channels == 3 else "mono8", message.width * channels
        message.data, paths = array.array("B", bytes(math.prod(shape))), ["data"]
    else:
        message.position, paths = [0.0] * sum(math.prod(entry.shape) for entry in entries), ["position"]
        for name, _, _, shape in entries if part == "values" else ():
            labels = (signals[name].labels if name in signals else ()) or range(math.prod(shape))
            message.name += [f"{name}/{label}" for label in labels] if shape else [name]
    return Template(message, paths), names
