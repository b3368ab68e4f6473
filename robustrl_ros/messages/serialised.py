"""Where the fields of any serialised ROS 2 message lie, given its type's definition. Nothing here needs ROS."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

SEQUENCE = -1
MAX_DEPTH = 32
MAX_FIELDS = 200_000  # in one message; an array of numbers is one
NUMBERS = {
    "bool": "u1", "boolean": "u1", "byte": "u1", "octet": "u1", "char": "u1", "float": "f4", "double": "f8",
    "float32": "f4", "float64": "f8", **{f"{u}int{8 * n}": f"{u or 'i'}{n}" for u in ("", "u") for n in (1, 2, 4, 8)},
}  # fmt: skip


class Field(NamedTuple):
    name: str
    kind: str  # one of NUMBERS, `string`, or another type's name
    length: int | None = None  # of an array, or SEQUENCE


Types = Mapping[str, Sequence[Field]]


class Malformed(ValueError):
    """Bytes that are not a message of their type."""


@dataclass
class Numbers:
    """One field, over every element of the arrays that it is in."""

    dtype: np.dtype
    runs: list[tuple[int, int]] = field(default_factory=list)  # bytes, from and to

    @cached_property
    def _bytes(self) -> np.ndarray | slice:
        if len(self.runs) < 2:
            return slice(*self.runs[0]) if self.runs else slice(0)
        return np.concatenate([np.arange(*run) for run in self.runs])

    def read(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, np.uint8)[self._bytes].view(self.dtype)

    def write(self, data: bytearray, values: np.ndarray) -> None:
        if self.dtype.kind != "f":
            bounds = np.iinfo(self.dtype)
            values = np.clip(np.round(values), bounds.min, np.nextafter(bounds.max + 1.0, 0))
        np.frombuffer(data, np.uint8)[self._bytes] = np.ascontiguousarray(values, self.dtype).view(np.uint8)


class Shape:
    """Fields go by dotted paths without indices, such as `points.positions`.

    A topic's messages mostly differ in their numbers alone, so a shape is found once and kept while it `fits`.
    """

    def __init__(self, types: Types, name: str, data: bytes) -> None:
        if len(data) < 4 or data[:2] not in (b"\0\0", b"\0\1"):
            raise Malformed("it is not plain CDR")
        self.numbers: dict[str, Numbers] = {}
        self.texts: dict[str, list[str]] = {}
        self.kinds: dict[str, str] = {}  # of the nested messages
        self._types, self._data, self._order, self._at = types, data, "<" if data[1] else ">", 4
        self._fixed, self._fields = [(0, 2)], 0  # the bytes that say how long things are, and the texts
        self._walk(name, "", 0)

    @cached_property
    def _skeleton(self) -> tuple[Numbers, bytes]:
        where = Numbers(np.dtype(np.uint8), self._fixed)
        return where, where.read(self._data).tobytes()

    def fits(self, data: bytes) -> bool:
        where, expected = self._skeleton
        return len(data) >= self._at and where.read(data).tobytes() == expected

    def _take(self, size: int, count: int = 1) -> tuple[int, int]:
        start = self._at + ((4 - self._at) % size if count else 0)
        self._at, self._fields = start + size * count, self._fields + 1
        if self._at > len(self._data):
            raise Malformed("it ends before its fields do")
        if self._fields > MAX_FIELDS:
            raise Malformed(f"it has more than {MAX_FIELDS:,} fields")
        return start, self._at

    def _count(self) -> int:
        self._fixed.append(self._take(4))
        return int(struct.unpack_from(f"{self._order}I", self._data, self._at - 4)[0])

    def _walk(self, name: str, prefix: str, depth: int) -> None:
        if name not in self._types or depth > MAX_DEPTH:
            raise Malformed(f"it holds a {name}, which cannot be read")
        if not self._types[name]:
            self._take(1)  # ROS gives an empty message one byte
        for own, kind, length in self._types[name]:
            path, count = prefix + own, self._count() if length == SEQUENCE else length or 1
            if kind in NUMBERS:
                if path not in self.numbers:
                    self.numbers[path] = Numbers(np.dtype(self._order + NUMBERS[kind]))
                self.numbers[path].runs.append(self._take(self.numbers[path].dtype.itemsize, count))
            elif kind == "string":
                texts = self.texts.setdefault(path, [])
                for _ in range(count):
                    start, end = self._take(1, self._count())
                    self._fixed.append((start, end))
                    texts.append(self._data[start : end - 1].decode(errors="replace"))
            else:
                self.kinds[path] = kind
                for _ in range(count):
                    self._walk(kind, f"{path}.", depth + 1)
                if not count:
                    self._declare(kind, f"{path}.", depth + 1)

    def _declare(self, name: str, prefix: str, depth: int) -> None:
        """The fields inside an empty array are there too, with no values."""
        for own, kind, _ in self._types.get(name, ()) if depth <= MAX_DEPTH else ():
            self._take(1, 0)
            if kind in NUMBERS:
                self.numbers.setdefault(prefix + own, Numbers(np.dtype(self._order + NUMBERS[kind])))
            elif kind != "string":
                self.kinds[prefix + own] = kind
                self._declare(kind, f"{prefix}{own}.", depth + 1)


class Shapes:
    """The shapes of one topic's messages."""

    def __init__(self, types: Types, name: str) -> None:
        self._types, self._name = types, name
        self._last: Shape | None = None

    def of(self, data: bytes) -> Shape:
        if self._last is None or not self._last.fits(data):
            self._last = Shape(self._types, self._name, data)
        return self._last
