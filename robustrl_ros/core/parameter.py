"""The parts of a plant that a shift can change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Parameter:
    """`nominal` has a row for each joint, body or surface (or one row), and a column for each axis (or one)."""

    nominal: np.ndarray
    unit: str = ""
    joints: tuple[str, ...] = ()  # for each row, the joint that picks it
    bodies: tuple[str, ...] = ()  # for each row, the body that picks it
    enclosing: tuple[tuple[str, ...], ...] = ()  # for each row of an object's part, the bodies that it is a part of
    default: tuple[int, ...] | None = None  # the rows that a shift changes when it picks none; None for all
    least: float = -np.inf
    positive: bool = False  # it must stay above `least`, not only reach it
    at_reset_only: bool = False
    momentary: bool = False  # a kick or a jump, which acts once each time that it is set
    acts: Callable[[np.ndarray], bool] | None = None  # whether a change where this mask is true can have an effect

    def too_low(self, values: np.ndarray) -> np.ndarray:
        return values <= self.least if self.positive else values < self.least


def scalar(value: float, unit: str = "", **settings: object) -> Parameter:
    return Parameter(np.array([[float(value)]]), unit, **settings)  # type: ignore[arg-type]
