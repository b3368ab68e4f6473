"""CDR, the encoding of ROS 2 messages.

Four bytes name the encoding. After them, each number is aligned to its own size, counted from their end. A string or
a sequence starts with its length. A message with a header starts with its stamp.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.definitions import SEQUENCE, Types, types_of

LITTLE_ENDIAN = b"\0\1\0\0"
NUMBERS = {
    "bool": "u1", "boolean": "u1", "byte": "u1", "octet": "u1", "char": "u1", "float": "f4", "double": "f8",
    "float32": "f4", "float64": "f8", **{f"{u}int{8 * n}": f"{u or 'i'}{n}" for u in ("", "u") for n in (1, 2, 4, 8)},
}  # fmt: skip
STAMP = struct.Struct("<iI")
_BYTE_ORDERS = {b"\0\0": ">", b"\0\1": "<"}
_LENGTHS = {order: struct.Struct(f"{order}I") for order in "<>"}
_PADDING = [bytes(-size % 4) for size in range(4)]


class Malformed(ValueError):
    """Bytes that are not a message of their type."""


class Reader:
    def __init__(self, data: bytes) -> None:
        if len(data) < 4 or data[:2] not in _BYTE_ORDERS:
            raise Malformed("it is not plain CDR")
        self.data, self.order, self.at = data, _BYTE_ORDERS[data[:2]], 4

    def skip(self, size: int, count: int = 1) -> int:
        """Pass over `count` numbers of `size` bytes, and give the offset of the first."""
        start = self.at + ((4 - self.at) % size if count else 0)
        self.at = start + size * count
        if self.at > len(self.data):
            raise Malformed("it ends before its fields do")
        return start

    def length(self) -> int:
        return int(_LENGTHS[self.order].unpack_from(self.data, self.skip(4))[0])

    def strings(self, count: int) -> list[str]:
        data, at, unpack, texts = self.data, self.at, _LENGTHS[self.order].unpack_from, []
        for _ in range(count):
            at += -at % 4 + 4
            if at > len(data):
                break
            start, at = at, at + unpack(data, at - 4)[0]
            texts.append(data[start : at - 1].decode("utf-8", "replace"))
        self.skip(1, at - self.at)
        return texts


def _put_length(data: bytearray, length: int) -> None:
    data += _PADDING[len(data) % 4] + _LENGTHS["<"].pack(length)


def _put_strings(data: bytearray, texts: Iterable[str]) -> None:
    pack = _LENGTHS["<"].pack
    for text in map(str.encode, texts):
        data += b"".join((_PADDING[len(data) % 4], pack(len(text) + 1), text, b"\0"))


def _put_message(data: bytearray, message: Any, types: Types, name: str) -> None:
    for own, kind, length in types[name]:
        values = [getattr(message, own)] if length is None else getattr(message, own)
        if length == SEQUENCE:
            _put_length(data, len(values))
        if kind in NUMBERS:
            numbers = np.asarray(values, f"<{NUMBERS[kind]}")
            data += bytes((4 - len(data)) % numbers.itemsize if numbers.size else 0) + numbers.tobytes()
        elif kind == "string":
            _put_strings(data, values)
        else:
            for value in values:
                _put_message(data, value, types, kind)


def serialise(message: Any) -> bytearray:
    """rclpy's own serialiser leaves the padding and a tail uninitialised, which bag readers refuse."""
    data, message_class = bytearray(LITTLE_ENDIAN), message.__class__
    _put_message(data, message, types_of(message_class), "")
    return data


def stamp_in(data: bytes) -> int:
    if data[:2] not in _BYTE_ORDERS:
        raise RunError("a message came in another encoding than plain CDR")
    seconds, nanoseconds = STAMP.unpack_from(data, 4) if data[1] else struct.unpack_from(">iI", data, 4)
    return int(seconds * SECOND + nanoseconds)


def pack_diagnostics(stamp: int, statuses: Sequence[tuple[str, Mapping[str, object]]]) -> bytes:
    """A `DiagnosticArray` of named statuses, each at level OK. One goes with every frame, so no object is built."""
    data = bytearray(LITTLE_ENDIAN + STAMP.pack(*divmod(stamp, SECOND)))
    _put_strings(data, [""])  # frame_id
    _put_length(data, len(statuses))
    for name, values in statuses:
        data.append(0)  # level
        _put_strings(data, (name, "", ""))  # name, message, hardware_id
        _put_length(data, len(values))
        _put_strings(data, [text for key, value in values.items() for text in (key, str(value))])
    return bytes(data + _PADDING[len(data) % 4])


def statuses(data: bytes) -> Iterator[dict[str, str]]:
    """The values of each status of a `DiagnosticArray`."""
    reader = Reader(data)
    reader.skip(4, 2)  # stamp
    reader.strings(1)  # frame_id
    for _ in range(reader.length()):
        reader.skip(1)  # level
        reader.strings(3)  # name, message, hardware_id
        texts = reader.strings(2 * reader.length())
        yield dict(zip(texts[::2], texts[1::2], strict=True))
