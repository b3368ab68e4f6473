"""A frame as standard ROS messages, and back. docs/wire-format.md is the specification."""

from __future__ import annotations

import array
import functools
import json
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


def _joints(signals: Mapping[str, Signal]) -> list[str]:
    return [label for name in ("joint_position", "joint_target") if name in signals for label in signals[name].labels]


class Encoder:
    """Its messages are reused from frame to frame, since building them costs more than filling them."""

    def __init__(self, signals: Mapping[str, Signal], period: int) -> None:
        self.signals, self.period, self.joints = signals, period, _joints(signals)
        self._messages = {part: message_type(part)() for part in parts_of(signals)}
        self._shapes: object = None
        self._sent: dict[str, tuple[np.ndarray, int]] = {}  # the last image of each part, and its stamp
        self._messages[COMPANION].status = [DiagnosticStatus(name="frame"), DiagnosticStatus(name="readings")]

    def encode(self, frame: Frame, tick: Tick, readings: Mapping[str, float]) -> list[tuple[str, Any]]:
        """The messages to publish, by part, with the companion last."""
        x = {name: values[0] for name, values in frame.signals.items()}
        shapes = [(name, values.shape, values.dtype) for name, values in frame.signals.items()]
        if shapes != self._shapes:
            self._shapes = shapes
            self._lay_out(frame)
        facts: dict[str, object] = {
            "format": FORMAT, "trial": tick.trial, "condition": tick.condition, "episode": tick.episode,
            "seed": tick.seed, "step": tick.step, "now": tick.now, "last": int(tick.last),
            "sampled": frame.sampled[0], "due": frame.due[0], "layout": self._layout,
        }  # fmt: skip
        parts = []
        for part, names in self._names.items():
            if part == COMPANION:
                facts.update({f"text/{name}": x[name] for name in names})
            elif part in self._sent and tick.step and np.array_equal(self._sent[part][0], x[names[0]]):
                facts[f"stamp/{part}"] = self._sent[part][1]
            else:
                getattr(self, f"_fill_{part.partition('/')[0]}")(self._messages[part], x, names)
                parts.append(part)
                if part.startswith("image/"):
                    self._sent[part] = (x[names[0]], tick.stamp)
        for entry, values in zip(self._messages[COMPANION].status, (facts, readings), strict=True):
            if len(entry.values) != len(values):
                entry.values = [KeyValue() for _ in values]
            for pair, (key, value) in zip(entry.values, values.items(), strict=True):
                pair.key, pair.value = key, str(value)
        stamp = to_time(tick.stamp)
        for part in (*parts, COMPANION):
            self._messages[part].header.stamp = stamp
        return [(part, self._messages[part]) for part in (*parts, COMPANION)]

    def _lay_out(self, frame: Frame) -> None:
        entries, labels = [], []
        self._names: dict[str, list[str]] = {}
        for name, x in frame.signals.items():
            signal, shape, text = self.signals.get(name), x.shape[1:], x.dtype.kind == "U"
            part = COMPANION if text else _home(name, signal)
            if part not in self._messages:
                part = "values" if self.signals and len(shape) < 2 and x.size <= MAX_LABELLED else "arrays"
            if part == "values":
                each = signal.labels if signal and signal.labels else range(x.size)
                labels += [f"{name}/{label}" for label in each] if shape else [name]
            entries.append(Entry(name, part, "str" if text else x.dtype.name, shape))
            self._names.setdefault(part, []).append(name)
        self._layout = json.dumps(entries, separators=(",", ":"))
        self._messages["values"].name = labels

    def _fill_joint_states(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        if not message.name:
            message.name = self.joints
        for name in names:
            setattr(message, name.removeprefix("joint_"), _doubles(x[name]))

    def _fill_imu(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        message.header.frame_id, message.linear_acceleration_covariance[0] = "imu", -1.0  # -1: not measured
        q, rate = message.orientation, message.angular_velocity
        q.w, q.x, q.y, q.z = x["orientation"].tolist()
        rate.x, rate.y, rate.z = x["angular_velocity"].tolist()

    def _fill_odom(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        message.header.frame_id, message.child_frame_id = "world", "imu"
        velocity, where, q = message.twist.twist.linear, message.pose.pose.position, message.pose.pose.orientation
        velocity.x, velocity.y, velocity.z = x["linear_velocity"].tolist()
        if "base_position" in x:
            where.x, where.y, where.z = x["base_position"].tolist()
            q.w, q.x, q.y, q.z = x["orientation"].tolist()

    def _fill_joint_trajectory(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        chunk = np.atleast_2d(x["joint_target"])
        if len(message.points) != len(chunk):
            starts = [divmod(index * self.period, SECOND) for index in range(len(chunk))]
            message.points = [JointTrajectoryPoint(time_from_start=Duration(sec=s, nanosec=ns)) for s, ns in starts]
            message.joint_names = self.joints
        for point, targets in zip(message.points, chunk, strict=True):
            point.positions = _doubles(targets)

    def _fill_image(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        message.height, message.width, channels = x[names[0]].shape
        message.encoding, message.step = "rgb8" if channels == 3 else "mono8", message.width * channels
        message.data = array.array("B", x[names[0]].tobytes())

    def _fill_values(self, message: Any, x: dict[str, Any], names: list[str]) -> None:
        message.position = _doubles(np.concatenate([x[name] for name in names], axis=None, dtype=np.float64))

    _fill_arrays = _fill_values


@functools.lru_cache(maxsize=64)
def _read_layout(text: str) -> tuple[tuple[Entry, ...], frozenset[str]]:
    entries = tuple(Entry(name, part, dtype, tuple(shape)) for name, part, dtype, shape in json.loads(text))
    return entries, frozenset(entry.part for entry in entries) - {COMPANION}


class Decoder:
    """Gathers an edge's messages by stamp. A frame is whole once its companion and the parts that it lists are in."""

    MAX_PENDING = 1000  # stamps; more only pile up where a part is not being published

    def __init__(self, signals: Mapping[str, Signal]) -> None:
        self.joints = _joints(signals)
        self._pending: dict[int, dict[str, Any]] = {}
        self._images: dict[str, Any] = {}

    def add(self, part: str, message: Any) -> tuple[Frame, Tick] | None:
        stamp = stamp_of(message)
        gathered = self._pending.setdefault(stamp, {})
        gathered[part] = values_of(message.status[0]) if part == COMPANION else message
        if len(self._pending) > self.MAX_PENDING:
            del self._pending[next(iter(self._pending))]
        if (facts := gathered.get(COMPANION)) is None:
            return None
        if facts.get("format") != str(FORMAT):
            raise RunError(f"a frame came in wire format {facts.get('format')}, and this release speaks {FORMAT}")
        entries, parts = _read_layout(facts["layout"])
        if any(p not in gathered and not (f"stamp/{p}" in facts and p in self._images) for p in parts):
            return None
        self._pending = {later: kept for later, kept in self._pending.items() if later > stamp}
        self._images.update({p: gathered[p] for p in gathered if p.startswith("image/")})
        number = {key: int(facts[key]) for key in ("trial", "episode", "seed", "step", "now", "last", "sampled", "due")}
        sampled, due, last = np.array([number.pop("sampled")]), np.array([number.pop("due")]), number.pop("last")
        tick = Tick(condition=facts["condition"], stamp=stamp, last=bool(last), **number)
        return Frame(self._signals(entries, self._images | gathered), sampled, due), tick

    def _signals(self, entries: tuple[Entry, ...], messages: dict[str, Any]) -> dict[str, np.ndarray]:
        signals, used = {}, {"values": 0, "arrays": 0}
        for name, part, dtype, shape in entries:
            message = messages[part]
            if part in used:
                start, used[part] = used[part], used[part] + math.prod(shape)
                x = message.position[start : used[part]]
            elif part == COMPANION:
                x = message[f"text/{name}"]
            elif part == "joint_states":
                x = self._in_order(getattr(message, name.removeprefix("joint_")), message.name)
            elif part == "joint_trajectory":
                x = [self._in_order(point.positions, message.joint_names) for point in message.points]
            elif part.startswith("image/"):
                x = message.data
            elif name == "orientation":
                x = (message.orientation.w, message.orientation.x, message.orientation.y, message.orientation.z)
            else:
                v = message.angular_velocity if part == "imu" else message.twist.twist.linear
                v = message.pose.pose.position if name == "base_position" else v
                x = (v.x, v.y, v.z)
            signals[name] = np.array(x, dtype=dtype).reshape(1, *shape)
        return signals

    def _in_order(self, values: Any, names: list[str]) -> Any:
        if names == self.joints:
            return values
        if missing := [joint for joint in self.joints if joint not in names]:
            raise RunError(f"a message came without the joints {', '.join(missing)}")
        return [values[names.index(joint)] for joint in self.joints]
