"""The harness's own frames, from the messages of a run's bag. docs/wire-format.md is the specification."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.serialised import Malformed, Shape

MAX_PENDING = 1000  # stamps
_EDGE = re.compile(r".*/(sensors|disrupted|command|actuators)/(\w+|image/\w+)")
_PATHS = {
    "joint_position": ["position"], "joint_velocity": ["velocity"], "joint_effort": ["effort"],
    "joint_target": ["points.positions"],
    "orientation": [f"orientation.{axis}" for axis in "wxyz"],
    "angular_velocity": [f"angular_velocity.{axis}" for axis in "xyz"],
    "linear_velocity": [f"twist.twist.linear.{axis}" for axis in "xyz"],
    "base_position": [f"pose.pose.position.{axis}" for axis in "xyz"],
}  # fmt: skip


class Recorded(NamedTuple):
    edge: str
    frame: Frame
    facts: dict[str, str]  # the companion's
    stamp: int
    time: int  # at which the recorder had all of it

    def number(self, key: str) -> int:
        return int(self.facts[key])


def stamp_in(shape: Shape, data: bytes) -> int:
    seconds, nanoseconds = (int(shape.numbers[f"header.stamp.{unit}"].read(data)[0]) for unit in ("sec", "nanosec"))
    return seconds * SECOND + nanoseconds


def signal_in(name: str, shape: Shape, data: bytes) -> np.ndarray:
    """A signal that has a place in a standard message."""
    return np.concatenate([shape.numbers[path].read(data) for path in _PATHS[name]])


@functools.lru_cache(maxsize=64)
def _layout(text: str) -> list[tuple[str, str, str, list[int]]]:
    return [tuple(entry) for entry in json.loads(text)]


class _Edge:
    def __init__(self) -> None:
        self.parts: dict[tuple[str, int], tuple[Shape, bytes]] = {}  # by part and stamp
        self.companions: dict[int, dict[str, str]] = {}


class Frames:
    """Gathers the messages of some edges. A frame is whole when its companion and the parts that it lists are in."""

    def __init__(self, *edges: str, joints: Sequence[str] = ()) -> None:
        """Joints are put in the order of `joints`, or else of the first message that names any."""
        self._joints = list(joints)
        self._edges = {edge: _Edge() for edge in edges}
        self._places: dict[Topic, tuple[str, str] | None] = {}

    def add(self, topic: Topic, time: int, data: bytes) -> Recorded | None:
        """Raises `Malformed`."""
        if topic not in self._places:
            match = _EDGE.fullmatch(topic.name)
            self._places[topic] = (match[1], match[2]) if match and match[1] in self._edges else None
        if not (place := self._places[topic]):
            return None
        try:
            return self._add(*place, topic.shapes.of(data), time, data)
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise Malformed(f"it is not part of a frame ({error})") from None

    def _add(self, name: str, part: str, shape: Shape, time: int, data: bytes) -> Recorded | None:
        edge, stamp = self._edges[name], stamp_in(shape, data)
        if part == "frame":
            facts = dict(zip(shape.texts["status.values.key"], shape.texts["status.values.value"], strict=True))
            if facts["format"] != "1":
                raise InputError(f"the bag is in wire format {facts['format']}; upgrade robustrl_ros")
            edge.companions[stamp] = facts
        else:
            if part == "joint_states":
                self._joints = self._joints or shape.texts["name"]
                if not set(self._joints) <= set(shape.texts["name"]):
                    raise Malformed("it does not name the run's joints")
            edge.parts[part, stamp] = (shape, data)
        for pending in (edge.companions, edge.parts):
            if len(pending) > MAX_PENDING * (4 if pending is edge.parts else 1):
                del pending[next(iter(pending))]  # type: ignore[arg-type]
        if stamp not in edge.companions:
            return None
        facts = edge.companions[stamp]
        layout = _layout(facts["layout"])
        keys = {own: (own, int(facts.get(f"stamp/{own}", stamp))) for _, own, _, _ in layout if own != "frame"}
        if not all(key in edge.parts for key in keys.values()):
            return None
        del edge.companions[stamp]
        signals, used = {}, dict.fromkeys(keys, 0)
        for signal, own, dtype, size in layout:
            if own == "frame":
                signals[signal] = np.array([facts[f"text/{signal}"]])
                continue
            shape, data = edge.parts[keys[own]]
            if own in ("values", "arrays"):
                start, used[own] = used[own], used[own] + math.prod(size)
                x = shape.numbers["position"].read(data)[start : used[own]]
            else:
                x = shape.numbers["data"].read(data) if own.startswith("image/") else signal_in(signal, shape, data)
            if own == "joint_states" and (names := shape.texts["name"]) != self._joints:
                x = x.reshape(len(names))[[names.index(joint) for joint in self._joints]]
            signals[signal] = x.astype(dtype).reshape(1, *size)
        edge.parts = {key: x for key, x in edge.parts.items() if key[1] > stamp or keys.get(key[0]) == key}
        frame = Frame(signals, np.array([int(facts["sampled"])]), np.array([int(facts["due"])]))
        return Recorded(name, frame, facts, stamp, time)
