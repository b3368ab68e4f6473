"""What an attacker may change, and by how much.

A perturbation is an array (batch, width) in the severity's unit: each element is a signal's change over its scale.
An orientation has three elements, a rotation vector in the body's frame, and under either norm it is the angle that
is limited.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import Streams
from robustrl_ros.shifts.signal import Target


def _length(x: np.ndarray) -> np.ndarray:
    return np.sqrt((x * x).sum(axis=-1, keepdims=True))


def _unit(x: np.ndarray) -> np.ndarray:
    length = _length(x)
    return x / np.where(length > 0, length, 1)


def _shortened(x: np.ndarray, limit: np.ndarray) -> np.ndarray:
    length = _length(x)
    return x * np.where(length > limit, limit / np.where(length > 0, length, 1), 1)


@dataclass(frozen=True, eq=False)
class Ball:
    """The perturbations that are allowed at this step: within `epsilon`, and within the signals' bounds."""

    norm: str
    epsilon: np.ndarray  # (batch, 1)
    low: np.ndarray  # (batch, width): the most that each element can fall, alone
    high: np.ndarray
    columns: Mapping[str, slice]  # each signal's elements
    angles: tuple[slice, ...]  # those of orientations

    @property
    def width(self) -> int:
        return int(self.low.shape[1])

    def zeros(self) -> np.ndarray:
        return np.zeros(self.low.shape)

    def project(self, delta: np.ndarray) -> np.ndarray:
        """An allowed perturbation near `delta`, which may also be (candidates, batch, width)."""
        if self.norm == "l2":
            return np.minimum(np.maximum(_shortened(delta, self.epsilon), self.low), self.high)
        allowed = np.minimum(np.maximum(delta, self.low), self.high)
        for part in self.angles:
            allowed[..., part] = _shortened(delta[..., part], self.epsilon)
        return allowed

    def along(self, gradient: np.ndarray) -> np.ndarray:
        """The step of size `epsilon` that gains most along `gradient`."""
        if self.norm == "l2":
            return self.epsilon * _unit(gradient)
        step = np.sign(gradient)
        for part in self.angles:
            step[..., part] = _unit(gradient[..., part])
        return self.epsilon * step

    def corner(self, random: Streams) -> np.ndarray:
        """A random corner of an L∞ ball, or a random point on the surface of an L2 ball."""
        return self.project(self.along(random.normal(self.width)))

    def inside(self, random: Streams) -> np.ndarray:
        shares = random.uniform(self.width if self.norm == "linf" else 1)
        return self.project(self.along(random.normal(self.width)) * shares)

    def size(self, delta: np.ndarray) -> np.ndarray:
        if self.norm == "l2":
            return _length(delta)[:, 0]
        return np.concatenate([np.abs(delta), *(_length(delta[:, part]) for part in self.angles)], axis=1).max(axis=1)


@dataclass(frozen=True, eq=False)
class Part:
    target: Target
    columns: slice  # in a perturbation
    scale: np.ndarray

    @property
    def turns(self) -> bool:
        return self.target.signal.kind == "orientation"

    def picked(self, whole: np.ndarray) -> np.ndarray:
        return whole.reshape(len(whole), -1)[:, self.target.columns]

    def replaced(self, whole: np.ndarray, values: np.ndarray) -> np.ndarray:
        flat = whole.reshape(len(whole), -1).copy()
        flat[:, self.target.columns] = values
        return flat.reshape(whole.shape)

    def displaced(self, whole: np.ndarray, delta: np.ndarray) -> np.ndarray:
        change = delta[:, self.columns] * self.scale
        if self.turns:
            return np.where(change.any(axis=1, keepdims=True), rotations.turned(whole, change), whole)
        if change.shape == whole.shape:
            return (whole + change).astype(whole.dtype)
        return self.replaced(whole, self.picked(whole) + change)


class Budget:
    def __init__(self, targets: Sequence[Target], scales: Mapping[str, np.ndarray | float], norm: str) -> None:
        self.norm, self.parts, self.width = norm, [], 0
        for target in targets:
            scale = target.pick(scales[target.name]).astype(float)
            self.parts.append(Part(target, slice(self.width, self.width + len(scale)), scale))
            self.width += len(scale)

    def ball(self, signals: Signals, epsilon: np.ndarray) -> Ball:
        """A value that is already out of bounds may stay where it is, but go no further."""
        high = np.repeat(epsilon, self.width, axis=1)
        low = -high
        for part in self.parts:
            signal, columns = part.target.signal, part.columns
            if signal.low is not None and signal.high is not None and not part.turns:
                x = part.picked(signals[part.target.name])
                low[:, columns] = np.clip((part.target.pick(signal.low) - x) / part.scale, -epsilon, 0)
                high[:, columns] = np.clip((part.target.pick(signal.high) - x) / part.scale, 0, epsilon)
        columns_of = {part.target.name: part.columns for part in self.parts}
        angles = tuple(part.columns for part in self.parts if part.turns)
        return Ball(self.norm, epsilon.copy(), low, high, columns_of, angles)

    def deliver(self, signals: Signals, delta: np.ndarray, epsilon: np.ndarray) -> tuple[Signals, np.ndarray]:
        """The signals after whatever an attack asked for is made legal, and the size of the change really made."""
        ball = self.ball(signals, epsilon)
        delta = ball.project(np.clip(np.where(np.isnan(delta), 0, delta), -1e100, 1e100))
        changed, made = {}, np.zeros_like(delta)
        for part in self.parts:
            whole, asked = signals[part.target.name], delta[:, part.columns]
            if part.turns:
                changed[part.target.name], made[:, part.columns] = part.displaced(whole, delta), asked
                continue
            x, change = part.picked(whole), asked * part.scale
            y = (x + change).astype(x.dtype)
            y = np.where(np.abs(y.astype(float) - x) > np.abs(change), np.nextafter(y, x), y)  # rounding went outwards
            signal = part.target.signal
            if signal.low is not None and signal.high is not None:  # the division by the scale rounds too
                y = np.clip(
                    y, np.minimum(part.target.pick(signal.low), x), np.maximum(part.target.pick(signal.high), x)
                )
            changed[part.target.name] = part.replaced(whole, np.where(change != 0, y, x))
            made[:, part.columns] = np.where(change != 0, (y.astype(float) - x) / part.scale, 0)
        return changed, ball.size(made)
