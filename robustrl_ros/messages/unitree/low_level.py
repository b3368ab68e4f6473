"""The Unitree G1's `LowState` and `LowCmd` as bytes. Layouts are from Unitree's unitree_ros2 (BSD-3-Clause).

rclpy takes half a 500 Hz period to turn a `LowState` into Python objects, so these read and write serialised
messages. A record has the maker's field names and the layout of its C struct, over which the CRC is taken.
"""

from __future__ import annotations

import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MOTORS = 29  # of the 35 in a message
BUTTONS = (
    "r1", "l1", "start", "select", "r2", "l2", "f1", "f2", "a", "b", "x", "y", "up", "right", "down", "left",
)  # fmt: skip  # by bit


def _struct(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


IMU = _struct(quaternion="4<f4", gyroscope="3<f4", accelerometer="3<f4", rpy="3<f4", temperature="<i2")  # w, x, y, z
MOTOR_STATE = _struct(
    mode="u1", q="<f4", dq="<f4", ddq="<f4", tau_est="<f4", temperature="2<i2", vol="<f4", sensor="2<u4",
    motorstate="<u4", reserve="4<u4",
)  # fmt: skip
MOTOR_COMMAND = _struct(mode="u1", q="<f4", dq="<f4", tau="<f4", kp="<f4", kd="<f4", reserve="<u4")
STATE = _struct(
    version="2<u4", mode_pr="u1", mode_machine="u1", tick="<u4", imu_state=IMU, motor_state=(MOTOR_STATE, 35),
    wireless_remote="40u1", reserve="4<u4", crc="<u4",
)  # fmt: skip
COMMAND = _struct(mode_pr="u1", mode_machine="u1", motor_cmd=(MOTOR_COMMAND, 35), reserve="4<u4", crc="<u4")

_LITTLE_ENDIAN = b"\x00\x01\x00\x00"
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_REMOTE = struct.Struct("<2xHfff4xf16x")  # buttons, lx, rx, ry, ly


class Corrupt(ValueError):
    """A message of the wrong size or encoding, or whose CRC does not match."""


def crc(words: bytes) -> int:
    """CRC-32/MPEG-2 of little-endian words. zlib's CRC is its mirror image, and far faster than a loop."""
    mirrored = zlib.crc32(np.frombuffer(words, "<u4").byteswap().tobytes().translate(_MIRRORED)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")


def _scalars(dtype: np.dtype, offset: int = 0) -> list[tuple[int, int]]:
    """The offset and size of each number in a struct."""
    if dtype.subdtype:
        each = dtype.base
        return [found for at in range(0, dtype.itemsize, each.itemsize) for found in _scalars(each, offset + at)]
    if dtype.fields:
        return [found for field in dtype.fields.values() for found in _scalars(field[0], offset + field[1])]
    return [(offset, dtype.itemsize)]


class _Codec:
    """CDR aligns each number, where C aligns each nested struct too. Padding may hold anything, and is left behind."""

    def __init__(self, name: str, dtype: np.dtype) -> None:
        self.name, self.dtype, self.size = name, dtype, len(_LITTLE_ENDIAN)
        in_struct, on_wire = list[int](), list[int]()
        for offset, size in _scalars(dtype):
            self.size += -self.size % size + size
            in_struct += range(offset, offset + size)
            on_wire += range(self.size - size, self.size)
        self._in_struct, self._on_wire = np.array(in_struct), np.array(on_wire)

    def read(self, data: bytes, checked: bool = True) -> np.ndarray:
        if len(data) < self.size or data[:2] != _LITTLE_ENDIAN[:2]:
            raise Corrupt(f"a {self.name} is {self.size} bytes of little-endian CDR, unlike this one of {len(data)}")
        packed = np.zeros(self.dtype.itemsize, np.uint8)
        packed[self._in_struct] = np.frombuffer(data, np.uint8)[self._on_wire]
        record = packed.view(self.dtype).reshape(())
        if checked and crc(packed[:-4].tobytes()) != record["crc"]:
            raise Corrupt(f"a {self.name} came with a wrong CRC")
        return record

    def write(self, record: np.ndarray) -> bytes:
        packed, data = np.zeros(self.dtype.itemsize, np.uint8), np.zeros(self.size, np.uint8)
        data[self._on_wire] = packed[self._in_struct] = np.frombuffer(record.data, np.uint8)[self._in_struct]
        return _LITTLE_ENDIAN + data[4:-4].tobytes() + crc(packed[:-4].tobytes()).to_bytes(4, "little")


_STATE, _COMMAND = _Codec("LowState", STATE), _Codec("LowCmd", COMMAND)
CODECS = {"unitree_hg/msg/LowState": _STATE, "unitree_hg/msg/LowCmd": _COMMAND}
read_state, write_state, read_command = _STATE.read, _STATE.write, _COMMAND.read


def write_command(
    mode_machine: int, q: ArrayLike = 0, kp: ArrayLike = 0, kd: ArrayLike = 0, dq: ArrayLike = 0, tau: ArrayLike = 0
) -> bytes:
    """Enables every motor, with ankles and waist as pitch and roll. Torque is tau + kp (q - q') + kd (dq - dq')."""
    record = np.zeros((), COMMAND)
    record["mode_machine"] = mode_machine
    motors = record["motor_cmd"][:MOTORS]
    motors["mode"], motors["q"], motors["dq"], motors["tau"], motors["kp"], motors["kd"] = 1, q, dq, tau, kp, kd
    return _COMMAND.write(record)


class Remote(NamedTuple):
    """The 40 bytes of `wireless_remote`. Sticks run from -1 to 1."""

    buttons: frozenset[str] = frozenset()
    lx: float = 0.0
    ly: float = 0.0
    rx: float = 0.0
    ry: float = 0.0

    @classmethod
    def read(cls, data: bytes | np.ndarray) -> Remote:
        bits, lx, rx, ry, ly = _REMOTE.unpack(bytes(data))
        return cls(frozenset(name for bit, name in enumerate(BUTTONS) if bits >> bit & 1), lx, ly, rx, ry)

    def write(self) -> np.ndarray:
        bits = sum(1 << BUTTONS.index(name) for name in self.buttons)
        return np.frombuffer(_REMOTE.pack(bits, self.lx, self.rx, self.ry, self.ly), np.uint8)

    @property
    def velocity(self) -> tuple[float, float, float]:
        """Forward, leftward and yaw, each as a share of the largest command."""
        return self.ly, -self.lx, -self.rx
