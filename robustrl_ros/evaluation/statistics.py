"""Intervals over episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy import special

CONFIDENCE = 0.95


class Estimate(TypedDict):
    mean: float | None
    low: float | None  # None where there are too few episodes to say
    high: float | None
    n: int


def mean_interval(values: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """Student's t."""
    n = len(values)
    if n < 2:
        return {"mean": float(values[0]) if n else None, "low": None, "high": None, "n": n}
    mean = float(np.mean(values))
    half = float(special.stdtrit(n - 1, (1 + confidence) / 2) * np.std(values, ddof=1) / np.sqrt(n))
    return {"mean": mean, "low": mean - half, "high": mean + half, "n": n}


def _clopper_pearson(count: int, n: int, confidence: float) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    low = special.betaincinv(count, n - count + 1, tail) if count else 0.0
    high = special.betaincinv(count + 1, n - count, 1 - tail) if count < n else 1.0
    return float(low), float(high)


def rate_interval(outcomes: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """Clopper and Pearson's exact interval, for outcomes of 0 and 1."""
    n, count = len(outcomes), round(sum(outcomes))
    if not n:
        return mean_interval([])
    low, high = _clopper_pearson(count, n, confidence)
    return {"mean": count / n, "low": low, "high": high, "n": n}


def rate_change_interval(changes: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """For paired changes of -1, 0 and 1. A t interval would claim certainty whenever all pairs agree.

    It takes exact bounds on the shares of gains and of losses, each at half the error rate, so it is on the wide side.
    """
    n = len(changes)
    if not n:
        return mean_interval([])
    gains, losses = (
        _clopper_pearson(sum(change == sign for change in changes), n, (1 + confidence) / 2) for sign in (1, -1)
    )
    return {"mean": sum(changes) / n, "low": gains[0] - losses[1], "high": gains[1] - losses[0], "n": n}
