"""What a defense learns from clean episodes. It is learnt once, before the run, and never changes."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import State
from robustrl_ros.defenses.base import Defense


def clean_episodes(setup: Setup, name: str) -> list[np.ndarray]:
    """One signal in each clean episode, with time on the first axis."""
    return [episode[name].astype(float) for episode in setup.clean()]


def per_radian(signal: Signal) -> float:
    """How far a signal's values move for one of its unit: a quaternion moves by half the angle."""
    return 0.5 if signal.kind == "orientation" else 1.0


def heading_and_tilt(q: Array) -> tuple[Array, Array]:
    """The turn about the vertical, as a quaternion, and the rotation vector that takes it to `q`."""
    xp, flat = namespace(q), q * like([1, 0, 0, 1], q)
    upside_down = (flat * flat).sum(axis=-1, keepdims=True) < 1e-12  # every heading fits, so take the first
    heading = rotations.normalised(xp.where(upside_down, like([1, 0, 0, 0], q), flat))
    return heading, rotations.between(heading, q) * like([1, 1, 0], q)


class RangeDefense(Defense):
    """A defense that gives each element a range. A subclass writes `span` and `limit`.

    An orientation is limited by its tilt alone, since a robot may face any way. An element that never moved in
    the clean episodes has no range to learn, and passes unchanged.
    """

    _ranges: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]
    uses_bounds: ClassVar[bool] = False  # the plant's own, where it has them

    def span(self, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each element's low and high, from its clean values, of shape (samples, ...)."""
        return clean.min(axis=0), clean.max(axis=0)

    def limit(self, x: Array, low: Array, high: Array) -> Array:
        return namespace(x).minimum(namespace(x).maximum(x, low), high)

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._ranges = {name: self._range(setup, name, signal) for name, signal in self._targets.items()}

    def _range(self, setup: Setup, name: str, signal: Signal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        low, high = np.array(-np.inf), np.array(np.inf)
        if self.uses_bounds and signal.low is not None and signal.high is not None:
            low, high = signal.low, signal.high
        known = (np.abs(low) < 1e30) & (np.abs(high) < 1e30)  # some environments write float32's limit for infinity
        if not known.all():
            clean = np.concatenate(clean_episodes(setup, name))
            least, most = self.span(heading_and_tilt(clean)[1] if signal.kind == "orientation" else clean)
            low, high = np.where(known, low, least), np.where(known, high, most)
        moved = high > low
        return low, np.where(moved, high, low + 1), moved

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        low, high, moved = self._ranges[name]
        heading, x = heading_and_tilt(x) if self._targets[name].kind == "orientation" else (None, x)
        y = namespace(x).where(like(moved, x) > 0, self.limit(x, like(low, x), like(high, x)), x)
        return y if heading is None else rotations.turned(heading, y)
