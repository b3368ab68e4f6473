"""Confidence bounds on a metric that is not a mean, for verdicts.

A plain bootstrap cannot draw a failure that the episodes happen to lack, and so passes a policy that falls now and
then. Here, as in Gaffke's bound for a mean, one more episode is added at the extremes that are possible, and all are
given uniformly random weights. For a quantile, that is the exact bound from order statistics.
"""

from __future__ import annotations

import functools

import numpy as np

from robustrl_ros.core.seeds import generator
from robustrl_ros.metrics.base import RESAMPLES, Metric, Outcome
from robustrl_ros.metrics.episodes import RATES
from robustrl_ros.metrics.intervals import rate_interval, span

FEWEST = 30  # episodes, whatever the metric says: nothing is known of how far an unseen one can move it


def columns_read(metric: Metric, outcome: Outcome) -> list[tuple[str, str]]:
    """Each as the part of the outcome that it is in, and its name."""
    read: dict[tuple[str, str], None] = {}

    def note(part: str, name: str, values: np.ndarray) -> np.ndarray:
        read[part, name] = None
        return values

    metric.compute(outcome.changed(note))
    return list(read)


def bounds(metric: Metric, outcome: Outcome, confidence: float) -> tuple[float, float] | None:
    """The least and the most that it may be, each at `confidence`. None where the episodes cannot say."""
    n, read = outcome.count, columns_read(metric, outcome)
    if n < max(metric.min_episodes, FEWEST):
        return None
    random, draws = generator(0, "verdict"), []
    for _ in range(max(RESAMPLES, min(round(20 / (1 - confidence)), 10 * RESAMPLES))):
        steps = (np.arange(n) + random.random()) / n  # evenly spaced, so that each episode is drawn by its weight
        draws.append(np.searchsorted(random.dirichlet(np.ones(n + 1)).cumsum()[:-1], steps))

    def with_unseen(high: frozenset[tuple[str, str]], part: str, name: str, values: np.ndarray) -> np.ndarray:
        ends = (0.0, 1.0) if name in RATES else span(values, outcome.extremes.get(name))
        return np.append(values, ends[(part, name) in high])

    # Which end of a column does harm is not known. Up to three columns, these are all the combinations.
    few = [frozenset(), *(frozenset([each]) for each in read)]
    ends = [end for end in metric._over_checkpoints(outcome, 2 * confidence - 1) if end is not None]
    for high in {*few, *(frozenset(read) - each for each in few)}:
        extended = outcome.changed(functools.partial(with_unseen, high))
        ends += np.quantile(
            metric._each([extended.take(rows) for rows in draws]), [1 - confidence, confidence]
        ).tolist()
    if metric.unit == "ratio" and 0 <= (share := metric.compute(outcome) or 0.0) <= 1:
        exact = rate_interval([share] * n, 2 * confidence - 1)  # the extremes may lie short of what it counts
        ends += [exact["low"] or 0.0, exact["high"] or 0.0]
    return (min(ends), max(ends)) if np.isfinite(ends).all() else None
