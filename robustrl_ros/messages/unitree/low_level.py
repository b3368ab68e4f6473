"""The G1's `LowState` and `LowCmd` as records with the maker's field names, and its remote control.

rclpy takes half a 500 Hz period to turn a `LowState` into Python objects, so these read and write serialised messages.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustrl_ros.messages.unitree.unitree_hg import LOW_CMD, LOW_STATE

MOTORS = 29  # of the 35 in a message
BUTTONS = (
    "r1", "l1", "start", "select", "r2", "l2", "f1", "f2", "a", "b", "x", "y", "up", "right", "down", "left",
)  # fmt: skip  # by bit
_REMOTE = struct.Struct("<2xHfff4xf16x")  # buttons, lx, rx, ry, ly

STATE, read_state, write_state, read_command = LOW_STATE.dtype, LOW_STATE.read, LOW_STATE.write, LOW_CMD.read


def write_command(
    mode_machine: int, q: ArrayLike = 0, kp: ArrayLike = 0, kd: ArrayLike = 0, dq: ArrayLike = 0, tau: ArrayLike = 0
) -> bytes:
    """Enables every motor, with ankles and waist as pitch and roll. Torque is tau + kp (q - q') + kd (dq - dq')."""
    record = np.zeros((), LOW_CMD.dtype)
    record["mode_machine"] = mode_machine
    motors = record["motor_cmd"][:MOTORS]
    motors["mode"], motors["q"], motors["dq"], motors["tau"], motors["kp"], motors["kd"] = 1, q, dq, tau, kp, kd
    return LOW_CMD.write(record)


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
