"""Figures that have no closed-form interval. Scores are arrays of shape (conditions, checkpoints × episodes)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import stats

from robustrl_ros.core.seeds import generator
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate

RESAMPLES = 1000
FEWEST = 10  # episodes in a condition, below which a bootstrap interval is too narrow to give


def _stratified(statistic: Callable[..., float], checkpoints: int, *scores: np.ndarray) -> Estimate:
    """Each resample keeps every condition, and draws checkpoints, then episodes within them.

    It draws the same ones in each condition and for each policy, since those share their seeds.
    """
    n = scores[0].shape[1]
    estimate: Estimate = {"mean": statistic(*scores), "low": None, "high": None, "n": n}
    if n >= FEWEST:
        random, each, values = generator(0, "bootstrap"), n // checkpoints, []
        for _ in range(RESAMPLES):
            firsts = each * random.integers(checkpoints, size=(checkpoints, 1))
            drawn = (firsts + random.integers(each, size=(checkpoints, each))).ravel()
            values.append(statistic(*(own[:, drawn] for own in scores)))
        estimate["low"], estimate["high"] = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return estimate


def interquartile_mean(scores: np.ndarray, checkpoints: int) -> Estimate:
    return _stratified(lambda own: float(stats.trim_mean(own, 0.25, axis=None)), checkpoints, scores)


def probability_of_improvement(new: np.ndarray, old: np.ndarray, checkpoints: int) -> Estimate:
    """That an episode of `new` beats an independent one of `old`, averaged over the conditions. A tie counts half."""
    n = new.shape[1]
    ranks = stats.rankdata(np.concatenate([new, old], axis=1), "dense", axis=1).astype(int) - 1
    ranks += 2 * n * np.arange(len(new))[:, None]  # so that one count serves all the conditions, with no sorting

    def share(new: np.ndarray, old: np.ndarray) -> float:
        counts = np.bincount(old.ravel(), minlength=ranks.size).reshape(ranks.shape)
        return float((counts.cumsum(axis=1) - counts / 2).ravel()[new].mean() / n)

    return _stratified(share, checkpoints, ranks[:, :n], ranks[:, n:])
