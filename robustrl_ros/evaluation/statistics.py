"""Intervals over episodes, and over training seeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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


def _clopper_pearson(count: float, n: int, confidence: float) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    low = special.betaincinv(count, n - count + 1, tail) if count else 0.0
    high = special.betaincinv(count + 1, n - count, 1 - tail) if count < n else 1.0
    return float(low), float(high)


def rate_interval(outcomes: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """Clopper and Pearson's exact interval, for outcomes of 0 and 1. It is on the wide side for shares."""
    n, count = len(outcomes), round(sum(outcomes), 9)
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
        _clopper_pearson(round(sum(max(sign * change, 0) for change in changes), 9), n, (1 + confidence) / 2)
        for sign in (1, -1)
    )
    return {"mean": sum(changes) / n, "low": gains[0] - losses[1], "high": gains[1] - losses[0], "n": n}


def unit_means(values: np.ndarray, checkpoints: int) -> np.ndarray:
    """The units of replication along the last axis, which runs through each checkpoint's episodes in turn."""
    return values if checkpoints == 1 else values.reshape(*values.shape[:-1], checkpoints, -1).mean(axis=-1)


def replicated_interval(
    values: np.ndarray, checkpoints: int, kind: str = "mean", confidence: float = CONFIDENCE
) -> Estimate:
    """Student's t over training seeds where there are several, and otherwise over episodes. NaN is a missing value.

    A `rate` or a `rate_change` gets its exact interval, which treats the checkpoints as given. So where there are
    several it is widened by the t interval, in quadrature.
    """
    known = values[~np.isnan(values)].tolist()
    exact = {"mean": mean_interval, "rate": rate_interval, "rate_change": rate_change_interval}[kind](known, confidence)
    if checkpoints == 1 or not known:
        return exact
    means = [float(np.nanmean(own)) for own in values.reshape(checkpoints, -1) if not np.isnan(own).all()]
    spread = mean_interval(means, confidence)
    if kind == "mean" or spread["low"] is None or spread["high"] is None:
        return spread
    mean, half = float(np.mean(known)), (spread["high"] - spread["low"]) / 2
    below, above = (float(np.hypot((end or 0.0) - mean, half)) for end in (exact["low"], exact["high"]))
    return {**exact, "low": max(mean - below, 0.0 if kind == "rate" else -1.0), "high": min(mean + above, 1.0)}


def jackknife_interval(statistic: Callable[[np.ndarray], np.ndarray], units: np.ndarray) -> Estimate:
    """A t interval for a smooth function of paired means. `units` has a row for each mean, and a column a unit."""
    n, value = units.shape[1], float(statistic(units.mean(axis=1, keepdims=True))[0])
    if n < 2:
        return {"mean": value, "low": None, "high": None, "n": n}
    without = statistic((units.sum(axis=1, keepdims=True) - units) / (n - 1))
    half = float(special.stdtrit(n - 1, (1 + CONFIDENCE) / 2) * np.sqrt((n - 1) * without.var()))
    return {"mean": value, "low": value - half, "high": value + half, "n": n}
