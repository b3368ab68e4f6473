"""The harness's own frames, from serialised messages, live or in a bag. docs/wire-format.md is the specification."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.messages.cdr import Malformed, stamp_in, statuses
from robustrl_ros.messages.serialised import FieldMap, Numbers, TopicFields

FORMAT = 1
COMPANION = "frame"
MAX_PENDING = 1000  # frames; more only pile up where a part is not being published
_JOINT_NAMES = {"joint_states": "name", "joint_trajectory": "joint_names"}


def axes(path: str, letters: str = "xyz") -> list[str]:
    return [f"{path}.{letter}" for letter in letters]


STANDARD_SIGNALS = {  # the part that carries each, and its fields in that part's message
    "joint_position": ("joint_states", ["position"]),
    "joint_velocity": ("joint_states", ["velocity"]),
    "joint_effort": ("joint_states", ["effort"]),
    "orientation": ("imu", axes("orientation", "wxyz")),
    "angular_velocity": ("imu", axes("angular_velocity")),
    "linear_velocity": ("odom", axes("twist.twist.linear")),
    "base_position": ("odom", axes("pose.pose.position")),
    "joint_target": ("joint_trajectory", ["points.positions"]),
}


class Entry(NamedTuple):
    """One signal in a companion's `layout`."""

    name: str
    part: str
    dtype: str
    shape: Sequence[int]


class _Part(NamedTuple):
    stamp: int
    fields: TopicFields
    data: bytes


class OtherFormat(Malformed):
    """A frame in a wire format that this release does not read."""


@functools.lru_cache(maxsize=64)
def read_layout(text: str) -> tuple[list[Entry], list[str]]:
    """Its entries, and the parts that they need beside the companion."""
    entries = [Entry(*entry) for entry in json.loads(text)]
    return entries, list(dict.fromkeys(entry.part for entry in entries if entry.part != COMPANION))


def _pixels(entry: Entry, fields: FieldMap, data: bytes) -> np.ndarray:
    (height, width, channels), pixels = entry.shape, fields.numbers["data"].read(data)
    columns, rows, step = (fields.numbers[name].read(data).item() for name in ("width", "height", "step"))
    wanted, part = f"{width}×{height} {'rgb8' if channels == 3 else 'mono8'}", entry.part
    if (got := f"{columns}×{rows} {fields.texts['encoding'][0]}") != wanted:
        raise Malformed(f"{part} came as {got}. Publish it as {wanted}, or change the task's `image_size` to match")
    if step < width * channels or len(pixels) != height * step:
        raise Malformed(f"{part} has {len(pixels)} bytes in rows of {step}, which is not a whole {wanted} image")
    return pixels.reshape(height, -1)[:, : width * channels]


class FrameAssembler:
    """Gathers one edge's messages by stamp. A frame is whole once its companion and the parts that it lists are in."""

    def __init__(self, joints: dict[str, list[str]]) -> None:
        """`joints` gives, by part, the order to put them in. For a part that it lacks, the first frame's is added."""
        self._joints = joints
        self._companions: dict[int, dict[str, str]] = {}
        self._parts: dict[tuple[str, int], _Part] = {}  # by name and stamp
        self._last: dict[str, _Part] = {}  # that a frame used, by name
        self._located = functools.lru_cache(maxsize=64)(self._locate)

    def add(self, part: str, fields: TopicFields, data: bytes) -> tuple[Frame, dict[str, str], int] | None:
        """The frame that this message completes, with its companion's values and its stamp."""
        stamp = stamp_in(data)
        if part == COMPANION:
            facts = next(statuses(data), {})
            if "format" not in facts:
                raise Malformed("a frame's companion came without its `format`")
            if facts["format"] != str(FORMAT):
                raise OtherFormat(f"a frame came in wire format {facts['format']}, and this release speaks {FORMAT}")
            self._companions[stamp] = facts
            if len(self._companions) > MAX_PENDING:
                del self._companions[next(iter(self._companions))]
        else:
            self._parts[part, stamp] = _Part(stamp, fields, data)
            if len(self._parts) > 4 * MAX_PENDING:
                del self._parts[next(iter(self._parts))]
        return self._assemble(stamp) if stamp in self._companions else None

    def _assemble(self, stamp: int) -> tuple[Frame, dict[str, str], int] | None:
        facts = self._companions[stamp]
        entries, names = read_layout(facts["layout"])
        parts = {}
        for name in names:
            sent = int(facts.get(f"stamp/{name}", stamp))  # a part that has not changed is not sent again
            part = self._parts.get((name, sent)) or (self._last.get(name) if sent != stamp else None)
            if part is None or part.stamp != sent:
                return None
            parts[name] = part
        self._last |= parts
        self._companions = {later: x for later, x in self._companions.items() if later > stamp}
        self._parts = {key: part for key, part in self._parts.items() if part.stamp > stamp}
        values = {e.name: np.array([facts[f"text/{e.name}"]]) for e in entries if e.part == COMPANION}
        for name, (_, topic, data) in parts.items():
            fields = topic.of(data)
            for entry, numbers in self._located(facts["layout"], name, fields):
                x = numbers.read(data) if numbers else _pixels(entry, fields, data)
                values[entry.name] = x.astype(entry.dtype).reshape(1, *entry.shape)
        sampled, due = np.array([int(facts["sampled"])]), np.array([int(facts["due"])])
        return Frame({entry.name: values[entry.name] for entry in entries}, sampled, due), facts, stamp

    def _locate(self, layout: str, part: str, fields: FieldMap) -> list[tuple[Entry, Numbers | None]]:
        """Where each of a part's signals lies in its message. An image has no such place, as its rows may be padded."""
        found, used = list[tuple[Entry, Numbers | None]](), 0
        for entry in (entry for entry in read_layout(layout)[0] if entry.part == part):
            if part.startswith("image/"):
                found.append((entry, None))
            elif part in ("values", "arrays"):
                whole, start, used = fields.numbers["position"], used, used + math.prod(entry.shape)
                found.append((entry, Numbers(whole.dtype, [whole.runs[0][start:used]])))
            else:
                numbers = fields.joined(STANDARD_SIGNALS[entry.name][1])
                found.append((entry, self._by_name(numbers, part, fields) if part in _JOINT_NAMES else numbers))
        return found

    def _by_name(self, numbers: Numbers, part: str, fields: FieldMap) -> Numbers:
        names = fields.texts[_JOINT_NAMES[part]]
        joints = self._joints[part] = self._joints.get(part) or names
        if names == joints:
            return numbers
        if missing := [joint for joint in joints if joint not in names]:
            raise Malformed(f"a message came without the joints {', '.join(missing)}")
        if any(len(run) != len(names) for run in numbers.runs):
            raise Malformed(f"a message on {part} does not have a value for each joint that it names")
        order = [names.index(joint) for joint in joints]
        return Numbers(numbers.dtype, [run[index : index + 1] for run in numbers.runs for index in order])
