"""The numbers of a serialised message, read and written in place.

rclpy builds a Python object for every field of every message, which costs a step more than its physics does. A topic's
messages mostly differ in their numbers alone, so where those lie is found once, from the type's definition.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.cdr import NUMBERS, STAMP, Malformed, Reader, serialise
from robustrl_ros.messages.definitions import SEQUENCE, Types, types_of

MAX_DEPTH = 32
MAX_FIELDS = 200_000  # in one message; an array of numbers is one


@dataclass
class Numbers:
    """Where some numbers of one type lie in a message."""

    dtype: np.dtype
    runs: list[range] = field(default_factory=list)  # of indices into `view`

    def view(self, data: bytes | bytearray) -> np.ndarray:
        """All of the message after the name of its encoding, as numbers of this type."""
        return np.frombuffer(data, self.dtype, (len(data) - 4) // self.dtype.itemsize, 4)

    @cached_property
    def index(self) -> np.ndarray | slice:
        if len(self.runs) == 1:
            return slice(self.runs[0].start, self.runs[0].stop)
        return np.concatenate([np.arange(run.start, run.stop) for run in (range(0), *self.runs)])

    def read(self, data: bytes) -> np.ndarray:
        return self.view(data)[self.index]

    def write(self, data: bytearray, values: np.ndarray) -> None:
        if self.dtype.kind != "f":
            bounds = np.iinfo(self.dtype)
            values = np.clip(np.round(values), bounds.min, np.nextafter(bounds.max + 1.0, 0))
        self.view(data)[self.index] = values


class FieldMap:
    """The fields of a message, by dotted paths without indices, such as `points.positions`.

    A path stands for its values in every element of the arrays that it is in.
    """

    def __init__(self, types: Types, name: str, data: bytes) -> None:
        self.numbers: dict[str, Numbers] = {}
        self.texts: dict[str, list[str]] = {}
        self.kinds: dict[str, str] = {}  # of the nested messages
        self._types, self._reader, self._count = types, Reader(data), 0
        self._structure = Numbers(np.dtype(np.uint8))  # the bytes of the lengths and the texts
        self._walk(name, "", 0, present=True)
        self.size = self._reader.at

    @cached_property
    def _expected(self) -> bytes:
        return self._reader.data[:2] + self._structure.read(self._reader.data).tobytes()

    def fits(self, data: bytes) -> bool:
        """Whether this message has the same lengths and texts, and so has its numbers in the same places."""
        return len(data) >= self.size and data[:2] + self._structure.read(data).tobytes() == self._expected

    def joined(self, paths: Sequence[str]) -> Numbers:
        """These fields, end to end. They must have one type."""
        (dtype,) = {self.numbers[path].dtype for path in paths}
        return Numbers(dtype, [run for path in paths for run in self.numbers[path].runs])

    def _count_field(self) -> None:
        self._count += 1
        if self._count > MAX_FIELDS:
            raise Malformed(f"it has more than {MAX_FIELDS:,} fields")

    def _walk(self, name: str, prefix: str, depth: int, present: bool) -> None:
        """The fields inside an empty array are not `present`. They are listed too, with no values."""
        reader, fields = self._reader, self._types.get(name) if depth <= MAX_DEPTH else None
        if present and fields is None:
            raise Malformed(f"it holds a {name}, which cannot be read")
        if present and not fields:
            self._count_field()
            reader.skip(1)  # ROS gives an empty message one byte
        for own, kind, length in fields or ():
            self._count_field()
            path, count = prefix + own, (length or 1) if present else 0
            if count == SEQUENCE:
                count = reader.length()
                self._structure.runs.append(range(reader.at - 8, reader.at - 4))
            if kind in NUMBERS:
                if path not in self.numbers:
                    self.numbers[path] = Numbers(np.dtype(reader.order + NUMBERS[kind]))
                size = self.numbers[path].dtype.itemsize
                first = (reader.skip(size, count) - 4) // size
                self.numbers[path].runs.append(range(first, first + count))
            elif kind == "string":
                texts = self.texts.setdefault(path, [])
                for _ in range(count):
                    self._count_field()
                    start = reader.at + -reader.at % 4
                    texts += reader.strings(1)
                    self._structure.runs.append(range(start - 4, reader.at - 4))
            else:
                self.kinds[path] = kind
                for _ in range(count or 1):
                    self._walk(kind, f"{path}.", depth + 1, present=count > 0)


class TopicFields:
    """The field maps of one topic's messages. The last is kept while it fits."""

    def __init__(self, types: Types, name: str = "") -> None:
        self._types, self._name = types, name
        self._last: FieldMap | None = None

    def of(self, data: bytes) -> FieldMap:
        if self._last is None or not self._last.fits(data):
            self._last = FieldMap(self._types, self._name, data)
        return self._last


class Template:
    """A message with a header that is serialised once. After that, only its stamp and the fields at `paths` change."""

    def __init__(self, message: Any, paths: Sequence[str]) -> None:
        self._data = serialise(message)
        self._fields = FieldMap(types_of(message.__class__), "", bytes(self._data))
        numbers = self._fields.joined(paths)
        self.dtype, self._view, self._index = numbers.dtype, numbers.view(self._data), numbers.index

    def setter(self, paths: Sequence[str]) -> Callable[[np.ndarray | int], None]:
        """A function that sets further fields, of any one type, for the messages that are written after it."""
        numbers = self._fields.joined(paths)
        return partial(numbers.view(self._data).__setitem__, numbers.index)

    def time_setter(self, paths: Sequence[str]) -> Callable[[int], None]:
        """As `setter`, for times or durations that all take the same nanoseconds."""
        seconds, rest = (self.setter([f"{path}.{part}" for path in paths]) for part in ("sec", "nanosec"))

        def set_time(time: int) -> None:
            seconds(time // SECOND)
            rest(time % SECOND)

        return set_time

    def write(self, values: np.ndarray, stamp: int) -> bytes:
        """`values` are those of the fields, end to end."""
        self._view[self._index] = values
        STAMP.pack_into(self._data, 4, *divmod(stamp, SECOND))
        return bytes(self._data)
