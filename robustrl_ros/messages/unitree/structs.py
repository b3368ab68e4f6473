"""Unitree's low-level messages as NumPy records, with the layout of the C structs over which their CRC is taken.

rclpy takes half a 500 Hz period to turn a `LowState` into Python objects, so these read and write serialised messages.
"""

from __future__ import annotations

import zlib

import numpy as np

from robustrl_ros.messages.cdr import LITTLE_ENDIAN, NUMBERS, Malformed
from robustrl_ros.messages.definitions import Types
from robustrl_ros.messages.makers import MotorCommand
from robustrl_ros.messages.serialised import FieldMap

STATE_SIGNALS = {
    "joint_position": "motor_state.q", "joint_velocity": "motor_state.dq",
    "orientation": "imu_state.quaternion", "angular_velocity": "imu_state.gyroscope",  # the quaternion is w, x, y, z
}  # fmt: skip
ACCELEROMETER = "imu_state.accelerometer"
MOTOR_COMMAND = MotorCommand(*(f"motor_cmd.{field}" for field in ("q", "dq", "tau", "kp", "kd", "mode")))

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(words: bytes) -> int:
    """CRC-32/MPEG-2 of little-endian words. zlib's CRC is its mirror image, and far faster than a loop."""
    mirrored = zlib.crc32(np.frombuffer(words, "<u4").byteswap().tobytes().translate(_MIRRORED)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")


def _c_struct(types: Types, name: str) -> np.dtype:
    if name in NUMBERS:
        return np.dtype(f"<{NUMBERS[name]}")
    return np.dtype([(own, _c_struct(types, kind), (n,) if n else ()) for own, kind, n in types[name]], align=True)


def _bytes_in_use(dtype: np.dtype, offset: int = 0) -> list[int]:
    """The offsets of a struct's bytes that are not padding."""
    if dtype.subdtype:
        starts = range(offset, offset + dtype.itemsize, dtype.base.itemsize)
        return [at for start in starts for at in _bytes_in_use(dtype.base, start)]
    if dtype.fields:
        return [at for field in dtype.fields.values() for at in _bytes_in_use(field[0], offset + field[1])]
    return list(range(offset, offset + dtype.itemsize))


class StructCodec:
    """CDR aligns each number, where C aligns each nested struct too. Padding may hold anything, and is left behind."""

    def __init__(self, types: Types, name: str) -> None:
        self._name, self.dtype = name.rpartition("/")[2], _c_struct(types, name)
        fields = FieldMap(types, name, LITTLE_ENDIAN + bytes(self.dtype.itemsize))
        used = bytearray(fields.size)
        for numbers in fields.numbers.values():
            numbers.view(used).view(f"i{numbers.dtype.itemsize}")[numbers.index] = -1  # every bit
        self._size, self._on_wire = fields.size, np.flatnonzero(used)
        self._in_struct = np.array(_bytes_in_use(self.dtype))

    def read(self, data: bytes, checked: bool = True) -> np.ndarray:
        if len(data) < self._size or data[:2] != LITTLE_ENDIAN[:2]:
            raise Malformed(
                f"a {self._name} is {self._size} bytes of little-endian CDR, unlike this one of {len(data)}"
            )
        packed = np.zeros(self.dtype.itemsize, np.uint8)
        packed[self._in_struct] = np.frombuffer(data, np.uint8)[self._on_wire]
        record = packed.view(self.dtype).reshape(())
        if checked and crc(packed[:-4].tobytes()) != record["crc"]:
            raise Malformed(f"a {self._name} came with a wrong CRC")
        return record

    def write(self, record: np.ndarray) -> bytes:
        packed, data = np.zeros(self.dtype.itemsize, np.uint8), np.zeros(self._size, np.uint8)
        data[self._on_wire] = packed[self._in_struct] = np.frombuffer(record.data, np.uint8)[self._in_struct]
        return LITTLE_ENDIAN + data[4:-4].tobytes() + crc(packed[:-4].tobytes()).to_bytes(4, "little")

    def renewed(self, data: bytes) -> bytes:
        return self.write(self.read(data, checked=False))
