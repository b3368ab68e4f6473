"""Which standard ROS message carries which signal. docs/wire-format.md is the specification."""

from __future__ import annotations

import array
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, Imu, JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import SECOND

FORMAT = 1
COMPANION = "frame"
STANDING = -1  # the episode of a trial that is not scored: a G1 that keeps its balance between episodes
MAX_LABELLED = 512  # elements of a signal in `values`
_TYPES = {"joint_states": JointState, "imu": Imu, "odom": Odometry, "joint_trajectory": JointTrajectory, "image": Image}
_HOMES = {
    "joint_position": "joint_states", "joint_velocity": "joint_states", "joint_effort": "joint_states",
    "orientation": "imu", "angular_velocity": "imu", "linear_velocity": "odom", "base_position": "odom",
    "joint_target": "joint_trajectory",
}  # fmt: skip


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


class Entry(NamedTuple):
    name: str
    part: str
    dtype: str
    shape: tuple[int, ...]


def message_type(part: str) -> Any:
    return DiagnosticArray if part == COMPANION else _TYPES.get(part.partition("/")[0], JointState)


def _home(name: str, signal: Signal | None) -> str | None:
    if signal and signal.kind == "image" and signal.shape[2] in (1, 3):
        return "image/" + re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return _HOMES.get(name)


def parts_of(signals: Mapping[str, Signal]) -> list[str]:
    """The topics of an edge that carries `signals`, and perhaps others that have no message of their own."""
    homes = filter(None, (_home(name, signal) for name, signal in signals.items()))
    return [*dict.fromkeys(homes), "values", "arrays", COMPANION]


def to_time(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // SECOND, nanosec=nanoseconds % SECOND)


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return int(stamp.sec * SECOND + stamp.nanosec)


def status(name: str, values: Mapping[str, object]) -> DiagnosticStatus:
    return DiagnosticStatus(name=name, values=[KeyValue(key=key, value=str(value)) for key, value in values.items()])


def values_of(entry: DiagnosticStatus) -> dict[str, str]:
    return {pair.key: pair.value for pair in entry.values}


def _doubles(x: np.ndarray) -> array.array[float]:
    return array.array("d", x.astype(np.float64, copy=False).tobytes())


def _pixels(part: str, message: Any, shape: tuple[int, ...]) -> np.ndarray:
    (height, width, channels), data = shape, np.frombuffer(message.data, np.uint8)
    wanted = f"{width}×{height} {'rgb8' if channels == 3 else 'mono8'}"
    if (got := f"{message.width}×{message.height} {message.encoding}") != wanted:
        raise RunError(f"{part} came as {got}. Publish it as {wanted}, or change the task's `image_size` to match")
    if message.step < width * channels or len(data) != height * message.step:
        raise RunError(f"{part} has {len(data)} bytes in rows of {message.step}, which is not a whole {wanted} image")
    return data.reshape(height, -1)[:, : width * channels]


def lay_out(frame: Frame, signals: Mapping[str, Signal]) -> list[Entry]:
    entries, parts = [], parts_of(signals)
    for name, x in frame.signals.items():
        shape, text = x.shape[1:], x.dtype.kind == "U"
        part = COMPANION if text else _home(name, signals.get(name))
        if part not in parts:
            part = "values" if signals and len(shape) < 2 and x.size <= MAX_LABELLED else "arrays"
        entries.append(Entry(name, str(part), "str" if text else x.dtype.name, shape))
    return entries


class Part:
    """One topic of an edge, and the signals that it carries."""

    def __init__(self, name: str, entries: list[Entry], signals: Mapping[str, Signal], period: int) -> None:
        self.kind, self.type, self.signals, self.period = name.partition("/")[0], message_type(name), signals, period
        self.name = name
        self.entries = [entry for entry in entries if entry.part == name]
        self.joints = [
            label for key in ("joint_position", "joint_target") if key in signals for label in signals[key].labels
        ]

    def write(self, x: Mapping[str, np.ndarray], stamp: int) -> Any:
        """`x` is one episode's signals, without the batch axis."""
        message = self.type()
        message.header.stamp = to_time(stamp)
        getattr(self, f"_write_{self.kind}")(message, x)
        return message

    def _write_joint_states(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.name = self.joints
        for entry in self.entries:
            setattr(message, entry.name.removeprefix("joint_"), _doubles(x[entry.name]))

    def _write_imu(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.header.frame_id, message.linear_acceleration_covariance[0] = "imu", -1.0  # -1: not measured
        q, rate = message.orientation, message.angular_velocity
        q.w, q.x, q.y, q.z = x["orientation"].tolist()
        rate.x, rate.y, rate.z = x["angular_velocity"].tolist()

    def _write_odom(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.header.frame_id, message.child_frame_id = "world", "imu"
        velocity, where, q = message.twist.twist.linear, message.pose.pose.position, message.pose.pose.orientation
        velocity.x, velocity.y, velocity.z = x["linear_velocity"].tolist()
        if "base_position" in x:
            where.x, where.y, where.z = x["base_position"].tolist()
            q.w, q.x, q.y, q.z = x["orientation"].tolist()

    def _write_joint_trajectory(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.joint_names = self.joints
        for index, targets in enumerate(np.atleast_2d(x["joint_target"])):
            seconds, nanoseconds = divmod(index * self.period, SECOND)
            start = Duration(sec=seconds, nanosec=nanoseconds)
            message.points.append(JointTrajectoryPoint(positions=_doubles(targets), time_from_start=start))

    def _write_image(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.header.frame_id = self.entries[0].name
        message.height, message.width, channels = self.entries[0].shape
        message.encoding, message.step = "rgb8" if channels == 3 else "mono8", message.width * channels
        message.data = array.array("B", x[self.entries[0].name].tobytes())

    def _write_arrays(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        message.position = _doubles(np.concatenate([x[entry.name] for entry in self.entries], axis=None, dtype=float))

    def _write_values(self, message: Any, x: Mapping[str, np.ndarray]) -> None:
        self._write_arrays(message, x)
        for name, _, _, shape in self.entries:
            labels = (self.signals[name].labels if name in self.signals else ()) or range(math.prod(shape))
            message.name += [f"{name}/{label}" for label in labels] if shape else [name]

    def read(self, message: Any) -> dict[str, np.ndarray]:
        signals, used = {}, 0
        for name, _, dtype, shape in self.entries:
            if self.kind in ("values", "arrays"):
                x, used = message.position[used : used + math.prod(shape)], used + math.prod(shape)
            elif self.kind == "joint_states":
                x = self._in_order(getattr(message, name.removeprefix("joint_")), message.name)
            elif self.kind == "joint_trajectory":
                x = [self._in_order(point.positions, message.joint_names) for point in message.points]
            elif self.kind == "image":
                x = _pixels(self.name, message, shape)
            elif name == "orientation":
                x = (message.orientation.w, message.orientation.x, message.orientation.y, message.orientation.z)
            else:
                v = message.angular_velocity if self.kind == "imu" else message.twist.twist.linear
                v = message.pose.pose.position if name == "base_position" else v
                x = (v.x, v.y, v.z)
            signals[name] = np.array(x, dtype=dtype).reshape(shape)
        return signals

    def _in_order(self, values: Any, names: list[str]) -> Any:
        if missing := [joint for joint in self.joints if joint not in names]:
            raise RunError(f"a message came without the joints {', '.join(missing)}")
        return [values[names.index(joint)] for joint in self.joints]
