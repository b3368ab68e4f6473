"""Intervals over episodes, and over training seeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special
from typing_extensions import TypedDict  # pydantic reads typing's own only from Python 3.12

CONFIDENCE = 0.95


class Estimate(TypedDict):
    """A figure, its interval, and the number of episodes or training seeds that it is over."""

    mean: float | None
    low: float | None  # None where there are too few episodes to say
    high: float | None
    n: int


Span = tuple[float, float]
"""The lowest and the highest that an episode which was not seen may score."""


def mean_interval(values: Sequence[float], confidence: float = CONFIDENCE, unseen: Span | None = None) -> Estimate:
    """Student's t, widened where need be to allow for episodes as extreme as `unseen`, too rare to have come up."""
    n, x = len(values), np.asarray(values, dtype=float)
    if n < (1 if unseen else 2):
        return {"mean": float(x[0]) if n else None, "low": None, "high": None, "n": n}
    mean, tail = float(x.mean()), (1 - confidence) / 2
    half = float(special.stdtrit(n - 1, 1 - tail) * x.std(ddof=1) / np.sqrt(n)) if n > 1 else 0.0
    low, high = mean - half, mean + half
    if unseen:
        low, high = min(low, _gaffke(x, unseen[0], tail)), max(high, -_gaffke(-x, -unseen[1], tail))
    return {"mean": mean, "low": low, "high": high, "n": n}


def side_of_zero(change: Estimate) -> int:
    """1 or -1 where its interval leaves out zero, and otherwise 0."""
    low, high = change["low"], change["high"]
    return 0 if low is None or high is None else int(low > 1e-12) - int(high < -1e-12)


def clearly_positive(values: np.ndarray) -> bool:
    low = mean_interval(values.tolist())["low"]
    return low is not None and low > 0


def _gaffke(values: np.ndarray, least: float, tail: float) -> float:
    """Gaffke's lower bound: a quantile of the mean of the values and `least`, under uniformly random weights.

    The quantile is that of the beta distribution with the same range, mean and variance. For values of two kinds that
    is exact, and is Clopper and Pearson's bound.
    """
    x = np.append(values, min(least, values.min()))
    if not (width := float(np.ptp(x))):
        return float(x[0])
    shares = (x - x[-1]) / width
    mean = shares.mean()
    size = mean * (1 - mean) * (len(x) + 1) / shares.var() - 1
    return float(x[-1] + width * special.betaincinv(mean * size, (1 - mean) * size, tail))


def span(values: np.ndarray, known: Sequence[float | None] | None = (0.0, None)) -> Span:
    """From a metric's `known` extremes. Beyond those, a failure is taken to reach zero, or twice what was seen."""
    least, most = (float(np.nanmin(values)), float(np.nanmax(values))) if np.isfinite(values).any() else (0.0, 0.0)
    low, high = known or (0.0, 2 * most)
    low = low or 0.0
    return low if low < 0 and low <= least else min(low, 2 * least), most if high is None else max(high, most)


def change_span(new: np.ndarray, old: np.ndarray, known: Sequence[float | None] | None = (0.0, None)) -> Span:
    """Of `new - old`, where either of a pair may be the one that fails."""
    (new_low, new_high), (old_low, old_high) = span(new, known), span(old, known)
    low, high = min(new_low - old.max(), new.min() - old_high), max(new_high - old.min(), new.max() - old_low)
    reversal = abs(float(np.mean(new - old)))  # or one pair that differs widely would show a change
    return min(float(low), -reversal), max(float(high), reversal)


def with_unseen_failures(values: np.ndarray, known: Sequence[float | None] | None = (0.0, None)) -> np.ndarray:
    """Each value lowered by its share of as many failures as these episodes may have missed."""
    missed = 1 - ((1 - CONFIDENCE) / 2) ** (1 / len(values))
    lowered: np.ndarray = values + missed * (span(values, known)[0] - values)
    return lowered


def confined(estimate: Estimate, possible: Span) -> Estimate:
    if estimate["low"] is None or estimate["high"] is None:
        return estimate
    return {**estimate, "low": max(estimate["low"], possible[0]), "high": min(estimate["high"], possible[1])}


def widened(estimate: Estimate, *values: float | None) -> Estimate:
    if estimate["low"] is None or estimate["high"] is None:
        return estimate
    ends = [estimate["low"], estimate["high"], *(float(x) for x in values if x is not None and np.isfinite(x))]
    return {**estimate, "low": min(ends), "high": max(ends)}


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
    values: np.ndarray, checkpoints: int, kind: str = "mean", confidence: float = CONFIDENCE, unseen: Span | None = None
) -> Estimate:
    """Student's t over training seeds where there are several, and otherwise over episodes. NaN is a missing value.

    A `rate` or a `rate_change` gets its exact interval, which treats the checkpoints as given. So where there are
    several it is widened by the t interval, in quadrature. A `mean` with an `unseen` covers both intervals.
    """
    known = values[~np.isnan(values)].tolist()
    exact = (
        mean_interval(known, confidence, unseen)
        if kind == "mean"
        else {"rate": rate_interval, "rate_change": rate_change_interval}[kind](known, confidence)
    )
    if checkpoints == 1 or not known:
        return exact
    means = [float(np.nanmean(own)) for own in values.reshape(checkpoints, -1) if not np.isnan(own).all()]
    spread = mean_interval(means, confidence)
    if kind == "mean" or spread["low"] is None or spread["high"] is None:
        return widened(spread, exact["low"], exact["high"]) if unseen else spread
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
