"""Unitree's remote control, as every `LowState` carries it."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

BUTTONS = (
    "r1", "l1", "start", "select", "r2", "l2", "f1", "f2", "a", "b", "x", "y", "up", "right", "down", "left",
)  # fmt: skip  # by bit
_REMOTE = struct.Struct("<2xHfff4xf16x")  # buttons, lx, rx, ry, ly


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
