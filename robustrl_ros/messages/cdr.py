"""Serialised messages, read and written in place.

rclpy builds a Python object for every field of every message, which costs a step more than its physics does. An edge's
messages differ from step to step only in their stamp and their doubles, so those are all that is touched.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.units import SECOND

_LITTLE_ENDIAN = b"\x00\x01"
_STAMP = struct.Struct("<iI")  # it follows the four bytes that name the encoding, to whose end all else is aligned
_COUNT = struct.Struct("<I")
_NUMBERS = {"double": "<f8", "int32": "<i4", "uint32": "<u4", "uint8": "u1", "boolean": "u1"}
MARK = 2.0**52 + 2.0**31  # MARK + n is a double that no message has of itself


def stamp_in(data: bytes) -> int:
    if not data.startswith(_LITTLE_ENDIAN):
        raise RunError("a message came in another encoding than little-endian CDR")
    seconds, nanoseconds = _STAMP.unpack_from(data, 4)
    return int(seconds * SECOND + nanoseconds)


def _doubles(data: bytes | bytearray) -> np.ndarray:
    return np.frombuffer(data, "<f8", (len(data) - 4) // 8, 4)


def serialise(message: Any) -> bytearray:
    """rclpy's own leaves the padding and a tail uninitialised, which bag readers refuse and a stencil could misread."""
    data = bytearray(_LITTLE_ENDIAN + bytes(2))

    def put(value: Any, kind: str) -> None:
        element, bracket, _ = kind.removeprefix("sequence<").replace(">", "[").partition("[")
        if kind.startswith("sequence<"):
            put(len(value), "uint32")
        if element in _NUMBERS:
            numbers = np.asarray(value, _NUMBERS[element])
            data.extend(bytes((4 - len(data)) % numbers.itemsize if numbers.size else 0) + numbers.tobytes())
        elif bracket:
            for each in value:
                put(each, element)
        elif element == "string":
            put(len(value.encode()) + 1, "uint32")
            data.extend(value.encode() + bytes(1))
        else:
            for field, own in value.get_fields_and_field_types().items():
                put(getattr(value, field), own)

    put(message, "")
    return data


class Stencil:
    """Where a frame's numbers lie in one message, found by serialising it with number n as MARK + n."""

    def __init__(self, marked: Any, count: int) -> None:
        self._data = serialise(marked)
        self._words = _doubles(self._data)
        self._slots = np.flatnonzero((self._words >= MARK) & (self._words < MARK + count))
        self.numbers = (self._words[self._slots] - MARK).astype(int)
        self._rest = self._blank(self._data)

    def write(self, numbers: np.ndarray, stamp: int) -> bytes:
        self._words[self._slots] = numbers[self.numbers]
        _STAMP.pack_into(self._data, 4, *divmod(stamp, SECOND))
        return bytes(self._data)

    def read(self, data: bytes) -> np.ndarray | None:
        """The values of `numbers`, or None unless every other byte of `data`, but for the stamp, is as we write it."""
        if len(data) != len(self._rest) or self._blank(data) != self._rest:
            return None
        return _doubles(data)[self._slots]

    def _blank(self, data: bytes | bytearray) -> bytearray:
        blank = bytearray(data)
        words = _doubles(blank)
        words[0] = words[self._slots] = 0
        return blank


def _string(text: str) -> bytes:
    encoded = text.encode()
    return _COUNT.pack(len(encoded) + 1) + encoded + bytes(4 - len(encoded) % 4)


def pack_diagnostics(stamp: int, statuses: Sequence[tuple[str, Mapping[str, object]]]) -> bytes:
    """A `DiagnosticArray` of named statuses, each at level OK with these values."""
    empty = _string("")
    parts = [_LITTLE_ENDIAN, bytes(2), _STAMP.pack(*divmod(stamp, SECOND)), empty, _COUNT.pack(len(statuses))]
    for name, values in statuses:
        last = parts[-1]  # a level is one byte, so it takes the padding after a string where there is any
        level = bytes(4) if len(last) == 4 or _COUNT.unpack_from(last)[0] % 4 == 0 else b""
        parts += [level, _string(name), empty, empty, _COUNT.pack(len(values))]
        parts += [_string(text) for key, value in values.items() for text in (key, str(value))]
    return b"".join(parts)


def first_status(data: bytes) -> dict[str, str]:
    return next(statuses(data))


def statuses(data: bytes) -> Iterator[dict[str, str]]:
    """The values of each status of a `DiagnosticArray`."""
    at = 12
    texts: list[bytes] = []

    def count() -> int:
        nonlocal at
        at += -at % 4 + 4
        return int(_COUNT.unpack_from(data, at - 4)[0])

    def take_strings(number: int) -> None:
        nonlocal at
        for _ in range(number):
            length = count()
            texts.append(data[at : at + length - 1])
            at += length

    take_strings(1)  # frame_id
    for _ in range(count()):
        at += 1  # level
        take_strings(3)  # name, message, hardware_id
        texts.clear()
        take_strings(2 * count())
        yield dict(zip(map(bytes.decode, texts[::2]), map(bytes.decode, texts[1::2]), strict=True))
