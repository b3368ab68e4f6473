"""A signal's noise and bias, in the terms of the `gauss` and `bias` shifts: root mean squares over its elements."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from robustrl_ros.bags.timing import LEAST, period_of
from robustrl_ros.core import rotations

BLOCK = 512  # samples
RATES = ("joint_velocity", "angular_velocity", "linear_velocity")  # which are zero at rest


@dataclass
class NoiseFit:
    noise: float
    bias: float | None  # None where the true value is not known
    at_most: bool = False  # the signal's own motion is in it


def error_of(name: str, seen: np.ndarray, true: np.ndarray) -> np.ndarray:
    if "orientation" in name and seen.shape[-1] == 4:
        return rotations.between(true, seen)
    return seen - true


class AgainstTruth:
    """From a signal and its true value. A bias lasts until `split`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: list[tuple[np.ndarray, np.ndarray]] = []
        self._count, self._mean, self._scatter = 0, np.zeros(()), np.zeros(())
        self._squares = self._freedom = self._offsets = self._chance = self._elements = 0.0

    def add(self, seen: np.ndarray, true: np.ndarray) -> None:
        if self._rows and seen.shape != self._rows[0][0].shape:
            self.split()
        self._rows.append((seen, true))
        if len(self._rows) >= BLOCK:
            self._gather()

    def _gather(self) -> None:
        rows, self._rows = np.array(self._rows, dtype=float), []
        errors = error_of(self.name, rows[:, 0], rows[:, 1]) if rows.size else np.zeros((0, 0))
        errors = errors[np.isfinite(errors).all(axis=1)]
        if not len(errors):
            return
        if self._count and errors.shape[1:] != self._mean.shape:
            self.split()
        count, step = self._count + len(errors), errors.mean(axis=0) - self._mean  # Chan's merge of two variances
        self._scatter = self._scatter + errors.var(axis=0) * len(errors) + step**2 * self._count * len(errors) / count
        self._count, self._mean = count, self._mean + step * len(errors) / count

    def split(self) -> None:
        self._gather()
        if self._count > 1:
            self._squares += self._scatter.sum()
            self._freedom += (self._count - 1) * self._mean.size
            self._offsets += (self._mean**2).sum()
            self._chance += self._scatter.sum() / (self._count - 1) / self._count  # what noise alone adds to those
            self._elements += self._mean.size
        self._count, self._mean, self._scatter = 0, np.zeros(()), np.zeros(())

    def fit(self) -> NoiseFit | None:
        self.split()
        if self._freedom < LEAST:
            return None
        real = self._offsets > self._chance * chi2.ppf(0.999, self._elements) / self._elements
        bias = math.sqrt((self._offsets - self._chance) / self._elements) if real else 0.0
        return NoiseFit(math.sqrt(self._squares / self._freedom), bias)


class ByItself:
    """From a signal alone. Differences of a high order remove smooth motion, and leave white noise at a known gain."""

    ORDERS = (3, 5)

    def __init__(self, name: str) -> None:
        self.name = name
        self._times: list[int] = []
        self._rows: list[np.ndarray] = []
        self._variances: list[list[float]] = []  # for each block, by order

    def add(self, sampled: int, seen: np.ndarray) -> None:
        if self._rows and (len(self._rows) >= BLOCK or seen.shape != self._rows[0].shape):
            self.split()
        if not self._times or sampled != self._times[-1]:
            self._times.append(sampled)
            self._rows.append(seen)

    def split(self) -> None:
        gaps, x = np.diff(self._times), np.array(self._rows, dtype=float)
        self._times, self._rows = [], []
        if len(x) < LEAST or not x.size or not (gaps > 0).any():
            return
        first, period = error_of(self.name, x[1:], x[:-1]), period_of(gaps[gaps > 0])
        first[np.abs(gaps - period) > period / 2] = np.nan  # across a loss
        variances = []
        for order in self.ORDERS:
            differences = np.diff(first, order - 1, axis=0)
            squares = differences[np.isfinite(differences).all(axis=1)] ** 2
            if len(squares) < LEAST // 2:
                return
            variances.append(float(_without_impacts(squares).mean()) / math.comb(2 * order, order))
        self._variances.append(variances)

    def fit(self) -> NoiseFit | None:
        self.split()
        if not self._variances:
            return None
        low, high = np.sqrt(np.median(self._variances, axis=0))
        return NoiseFit(float(high), None, at_most=bool(low > 1.1 * high))


def _without_impacts(squares: np.ndarray) -> np.ndarray:
    """Each column's mean, without what lies beyond four standard deviations."""
    level: np.ndarray = squares.mean(axis=0)
    for _ in range(5):
        kept = squares <= 16 * level
        level = (squares * kept).sum(axis=0) / kept.sum(axis=0)
    return level
