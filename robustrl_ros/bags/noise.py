"""A signal's noise and bias, in the terms of the `gauss` and `bias` shifts: root mean squares over its elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from robustrl_ros.bags.timing import LEAST, period_of
from robustrl_ros.core import rotations

BLOCK = 512  # samples
RATES = ("joint_velocity", "angular_velocity", "linear_velocity")  # which are zero at rest


@dataclass
class NoiseFit:
    """Each array has a value for each element of the signal, and NaN for one that could not be measured."""

    variances: np.ndarray
    with_motion: np.ndarray  # by differences of a lower order, in which more of the signal's own motion is left
    offsets: np.ndarray  # the square of the mean error; NaN where the true value is not known
    chance: np.ndarray  # what noise alone adds to that
    stretches: np.ndarray  # over how many lasting biases those two are means

    @classmethod
    def joined(cls, parts: Sequence[tuple[NoiseFit, Sequence[int]]]) -> NoiseFit:
        """Of the given elements of each fit."""
        return cls(*np.concatenate([np.array([*vars(fit).values()])[:, list(kept)] for fit, kept in parts], axis=1))

    @property
    def measured(self) -> np.ndarray:
        return np.isfinite(self.variances)

    @property
    def noise(self) -> float | None:
        return math.sqrt(self.variances[self.measured].mean()) if self.measured.any() else None

    @property
    def at_most(self) -> bool:
        """Whether the signal's own motion is in `noise`."""
        return bool(self.with_motion[self.measured].sum() > 1.1**2 * self.variances[self.measured].sum())

    @property
    def bias(self) -> float | None:
        if not (known := np.isfinite(self.offsets)).any():
            return None
        offset, chance, count = self.offsets[known].mean(), self.chance[known].mean(), self.stretches[known].sum()
        return math.sqrt(offset - chance) if offset > chance * chi2.ppf(0.999, count) / count else 0.0


def _numbers(rows: object) -> np.ndarray:
    """NaN for whatever is not a reading: drivers also mark one with infinity, or with the largest float."""
    with np.errstate(invalid="ignore"):
        x = np.array(rows, dtype=float)
    return np.where(np.abs(x) < 1e30, x, np.nan)


def _ratio(a: np.ndarray, b: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where, a / np.where(where, b, 1), np.nan)


def error_of(name: str, seen: np.ndarray, true: np.ndarray) -> np.ndarray:
    if "orientation" in name and seen.shape[-1] == 4:
        return rotations.between(true, seen)
    return seen - true


class AgainstTruth:
    """From a signal and its true value. A bias lasts until `split`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: list[tuple[np.ndarray, np.ndarray]] = []
        self._stretch, self._totals = np.zeros((3, 1)), np.zeros((5, 1))  # a column for each element

    def add(self, seen: np.ndarray, true: np.ndarray) -> None:
        self._rows.append((seen, true))
        if len(self._rows) >= BLOCK:
            self._gather()

    def _gather(self) -> None:
        rows, self._rows = _numbers(self._rows), []
        if not rows.size:
            return
        errors, (before, mean, scatter) = error_of(self.name, rows[:, 0], rows[:, 1]), self._stretch
        added = np.isfinite(errors).sum(axis=0)
        own = np.nansum(errors, axis=0) / np.maximum(added, 1)
        share = added / np.maximum(before + added, 1)  # Chan's merge of two variances
        scatter = scatter + np.nansum((errors - own) ** 2, axis=0) + (own - mean) ** 2 * before * share
        self._stretch = np.array([before + added, mean + (own - mean) * share, scatter])

    def split(self) -> None:
        self._gather()
        (count, mean, scatter), self._stretch = self._stretch, np.zeros((3, 1))
        chance = scatter / np.maximum(count * (count - 1), 1)
        self._totals = self._totals + (count > 1) * np.array([scatter, count - 1, mean**2, chance, np.ones(len(count))])

    def fit(self) -> NoiseFit:
        self.split()
        squares, freedom, offsets, chance, stretches = self._totals
        enough = freedom >= LEAST - 1
        variances = _ratio(squares, freedom, enough)
        offsets, chance = (_ratio(x, stretches, enough) for x in (offsets, chance))
        return NoiseFit(variances, variances, offsets, chance, stretches)


class ByItself:
    """From a signal alone. Differences of a high order remove smooth motion, and leave white noise at a known gain."""

    ORDERS = (3, 5)

    def __init__(self, name: str) -> None:
        self.name = name
        self._times: list[int] = []
        self._rows: list[np.ndarray] = []
        self._variances: list[np.ndarray] = []  # for each block, by order and element

    def add(self, sampled: int, seen: np.ndarray) -> None:
        if len(self._rows) >= BLOCK:
            self.split()
        if not self._times or sampled != self._times[-1]:
            self._times.append(sampled)
            self._rows.append(seen)

    def split(self) -> None:
        gaps, x = np.diff(self._times), _numbers(self._rows)
        self._times, self._rows = [], []
        if len(x) < LEAST or not x.size or not (gaps > 0).any():
            return
        first, period = error_of(self.name, x[1:], x[:-1]), period_of(gaps[gaps > 0])
        first[np.abs(gaps - period) > period / 2] = np.nan  # across a loss
        squares = {order: np.diff(first, order - 1, axis=0) ** 2 for order in self.ORDERS}
        self._variances.append(np.array([_without_impacts(x) / math.comb(2 * n, n) for n, x in squares.items()]))

    def fit(self) -> NoiseFit | None:
        self.split()
        if not self._variances:
            return None
        low, high = np.ma.median(np.ma.masked_invalid(self._variances), axis=0).filled(np.nan)
        return NoiseFit(high, low, *np.full((3, len(high)), np.nan))


def _without_impacts(squares: np.ndarray) -> np.ndarray:
    """Each column's mean, without what lies beyond four standard deviations."""
    kept = np.isfinite(squares)
    enough = kept.sum(axis=0) >= LEAST // 2
    for _ in range(6):
        level = _ratio(np.where(kept, squares, 0).sum(axis=0), kept.sum(axis=0), enough)
        kept = squares <= 16 * level
    return level
