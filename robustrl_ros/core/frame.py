"""What travels along an edge of the loop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.arrays import Array, per_row

Signals = Mapping[str, Array]


@dataclass(frozen=True, slots=True)
class Frame:
    """Named signals in SI units, batch first. Arrays are shared between frames, so never change one in place.

    Times are int64 nanoseconds since the episode began, one for each episode. `sampled` is when the sensors were
    read (for a command: the sensors that it answers), and `due` is when the receiver may use the frame.
    Orientations are unit quaternions w, x, y, z, from the body to the world. Body velocities are in the body's frame.
    """

    signals: Signals
    sampled: np.ndarray
    due: np.ndarray
    lost: np.ndarray | None = None  # the episodes for which a stage emitted nothing

    def with_signals(self, changed: Signals) -> Frame:
        return Frame({**self.signals, **changed}, self.sampled, self.due)

    def without(self, lost: np.ndarray) -> Frame:
        """This frame, lost on its way for the episodes where `lost` is true."""
        return Frame(self.signals, self.sampled, self.due, lost)

    def take(self, rows: np.ndarray) -> Frame:
        return Frame({name: x[rows] for name, x in self.signals.items()}, self.sampled[rows], self.due[rows])

    def where(self, mask: np.ndarray, other: Frame) -> Frame:
        """This frame for the episodes where `mask` is true, and `other` for the rest."""
        if mask.all():
            return self
        if not mask.any():
            return other
        signals = {name: np.where(per_row(mask, x), x, other.signals[name]) for name, x in self.signals.items()}
        return Frame(signals, np.where(mask, self.sampled, other.sampled), np.where(mask, self.due, other.due))
