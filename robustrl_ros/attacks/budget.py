"""What an attacker may change, and by how much.

A perturbation is an array (batch, width) in the severity's unit: each element is a signal's change over its scale.
An orientation has three elements, a rotation vector in the body's frame, and under either norm it is the angle that
is limited.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import Streams
from robustrl_ros.shifts.signal import Target

Floats = NDArray[np.floating]


def _l2(x: np.ndarray) -> np.ndarray:
    return np.sqrt((x * x).sum(axis=-1, keepdims=True))


def _unit(x: np.ndarray) -> np.ndarray:
    length = _l2(x)
    return x / np.where(length > 0, length, 1)


def _clipped_norm(x: np.ndarray, limit: np.ndarray) -> np.ndarray:
    length = _l2(x)
    return x * np.where(length > limit, limit / np.where(length > 0, length, 1), 1)


@dataclass(frozen=True, eq=False)
class Ball:
    """The perturbations that are allowed at this step: within `epsilon`, and within the signals' bounds.

    :ivar norm: `linf` or `l2`.
    :ivar epsilon: Each episode's budget, (batch, 1), in the severity's unit.
    :ivar low: The furthest that each element can fall by itself, (batch, width), in that unit. It is zero or less.
    :ivar high: The furthest that each element can rise by itself, (batch, width).
    :ivar columns: By signal, its elements in a perturbation.
    :ivar angles: The elements of each orientation: three, a rotation vector in the body's frame.
    """

    norm: str
    epsilon: Floats
    low: Floats
    high: Floats
    columns: Mapping[str, slice]
    angles: tuple[slice, ...]

    @property
    def width(self) -> int:
        """The number of elements in one episode's perturbation."""
        return int(self.low.shape[1])

    def zeros(self) -> Floats:
        """No perturbation: (batch, width)."""
        return np.zeros(self.low.shape)

    def project(self, delta: Floats) -> Floats:
        """Bring a perturbation into the ball.

        :param delta: (batch, width) or (candidates, batch, width), in the severity's unit.
        :return: An allowed perturbation near it, of the same shape and unit.
        """
        if self.norm == "l2":
            return np.minimum(np.maximum(_clipped_norm(delta, self.epsilon), self.low), self.high)
        allowed = np.minimum(np.maximum(delta, self.low), self.high)
        for part in self.angles:
            allowed[..., part] = _clipped_norm(delta[..., part], self.epsilon)
        return allowed

    def along(self, gradient: Floats) -> Floats:
        """The step of size `epsilon` that gains most along a gradient. It may leave the signals' bounds.

        :param gradient: (batch, width) or (candidates, batch, width). Only its direction counts.
        :return: The step, of the same shape, in the severity's unit.
        """
        if self.norm == "l2":
            return self.epsilon * _unit(gradient)
        step = np.sign(gradient)
        for part in self.angles:
            step[..., part] = _unit(gradient[..., part])
        return self.epsilon * step

    def corner(self, random: Streams) -> Floats:
        """Draw a corner of an L∞ ball, or a point on the surface of an L2 ball.

        :param random: The attack's own random numbers, from `context.random()`.
        :return: An allowed perturbation, (batch, width), in the severity's unit.
        """
        return self.project(self.along(random.normal(self.width)))

    def inside(self, random: Streams) -> Floats:
        """Draw a point inside the ball.

        :param random: The attack's own random numbers, from `context.random()`.
        :return: An allowed perturbation, (batch, width), in the severity's unit.
        """
        shares = random.uniform(self.width if self.norm == "linf" else 1)
        return self.project(self.along(random.normal(self.width)) * shares)

    def size(self, delta: Floats) -> Floats:
        """The norm of each episode's perturbation: from (batch, width) to (batch,), in the severity's unit."""
        if self.norm == "l2":
            return _l2(delta)[:, 0]
        return np.concatenate([np.abs(delta), *(_l2(delta[:, part]) for part in self.angles)], axis=1).max(axis=1)


@dataclass(frozen=True, eq=False)
class AttackedSignal:
    target: Target
    columns: slice  # in a perturbation
    scale: np.ndarray

    @property
    def is_orientation(self) -> bool:
        return self.target.signal.kind == "orientation"

    def selected(self, whole: np.ndarray) -> np.ndarray:
        return whole.reshape(len(whole), -1)[:, self.target.columns]

    def replaced(self, whole: np.ndarray, values: np.ndarray) -> np.ndarray:
        flat = whole.reshape(len(whole), -1).copy()
        flat[:, self.target.columns] = values
        return flat.reshape(whole.shape)

    def perturbed(self, whole: np.ndarray, delta: np.ndarray) -> np.ndarray:
        change = delta[:, self.columns] * self.scale
        if self.is_orientation:
            return np.where(change.any(axis=1, keepdims=True), rotations.turned(whole, change), whole)
        if change.shape == whole.shape:
            return (whole + change).astype(whole.dtype)
        return self.replaced(whole, self.selected(whole) + change)


class Budget:
    def __init__(self, targets: Sequence[Target], scales: Mapping[str, np.ndarray | float], norm: str) -> None:
        self.norm, self.parts, self.width = norm, [], 0
        for target in targets:
            scale = target.pick(scales[target.name]).astype(float)
            self.parts.append(AttackedSignal(target, slice(self.width, self.width + len(scale)), scale))
            self.width += len(scale)

    def ball(self, signals: Signals, epsilon: np.ndarray) -> Ball:
        """A value that is already out of bounds may stay where it is, but go no further."""
        high = np.repeat(epsilon, self.width, axis=1)
        low = -high
        for part in self.parts:
            signal, columns = part.target.signal, part.columns
            if signal.low is not None and signal.high is not None and not part.is_orientation:
                x = part.selected(signals[part.target.name])
                low[:, columns] = np.clip((part.target.pick(signal.low) - x) / part.scale, -epsilon, 0)
                high[:, columns] = np.clip((part.target.pick(signal.high) - x) / part.scale, 0, epsilon)
        columns_of = {part.target.name: part.columns for part in self.parts}
        angles = tuple(part.columns for part in self.parts if part.is_orientation)
        return Ball(self.norm, epsilon.copy(), low, high, columns_of, angles)

    def deliver(self, signals: Signals, delta: np.ndarray, epsilon: np.ndarray) -> tuple[Signals, np.ndarray]:
        """The signals after whatever an attack asked for is made legal, and the size of the change really made."""
        ball = self.ball(signals, epsilon)
        delta = ball.project(np.clip(np.where(np.isnan(delta), 0, delta), -1e100, 1e100))
        changed, made = {}, np.zeros_like(delta)
        for part in self.parts:
            whole, asked = signals[part.target.name], delta[:, part.columns]
            if part.is_orientation:
                changed[part.target.name], made[:, part.columns] = part.perturbed(whole, delta), asked
                continue
            x, change = part.selected(whole), asked * part.scale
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
