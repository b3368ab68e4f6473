"""The metrics that we register. A new one is a `Metric` with a `compute`, here or in a plug-in."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustrl_ros.metrics.base import Columns, Metric, Outcome, register_metric
from robustrl_ros.metrics.intervals import Estimate, clearly_positive, widened, with_unseen_failures

TAIL = 0.1


def cvar(returns: np.ndarray) -> float:
    """The mean of the worst tenth, in which the episode at its edge counts in part."""
    ranked = np.sort(returns, axis=None)
    return float(np.average(ranked, weights=np.clip(TAIL * len(ranked) - np.arange(len(ranked)), 0, 1)))


class _ColumnMean(Metric):
    """Its interval and its verdict are those of the column."""

    def compute(self, outcome: Outcome) -> float:
        return float(outcome.episodes[self.column].mean())


class _OfMeans(Metric):
    """A function of mean returns. Its interval allows for failures too rare to have come up, which no resample has."""

    def estimate(self, outcome: Outcome) -> Estimate:
        def lowered(columns: Columns) -> Columns:
            return {"return": with_unseen_failures(columns["return"], outcome.extremes.get("return", (0.0, None)))}

        if self.of_curve:
            attacked = replace(outcome, curve={eps: lowered(x) if eps else x for eps, x in outcome.curve.items()})
        else:
            attacked = replace(outcome, episodes=lowered(outcome.episodes))
        clean = replace(outcome, clean=lowered(outcome.clean))
        above_floor = clean.clean["return"].mean() > outcome.floor["return"].mean()
        return widened(super().estimate(outcome), *map(self.compute, [attacked] + [clean] * bool(above_floor)))


class _Normalised(_OfMeans):
    """It has no meaning unless the clean policy clearly beats random actions."""

    needs_floor = True

    def estimate(self, outcome: Outcome) -> Estimate:
        if clearly_positive(outcome.clean["return"] - outcome.floor["return"]):
            return super().estimate(outcome)
        return {"mean": None, "low": None, "high": None, "n": len(outcome.returns)}


@register_metric("mean_return")
class MeanReturn(_ColumnMean):
    """The mean return."""

    column = "return"


@register_metric("median_return")
class MedianReturn(Metric):
    """The median return."""

    def compute(self, outcome: Outcome) -> float:
        return float(np.median(outcome.returns))


@register_metric("normalised_drop")
class NormalisedDrop(_Normalised):
    """The share of the way from the clean return down to that of random actions."""

    def compute(self, outcome: Outcome) -> float:
        return 1 - outcome.normalised(outcome.returns.mean())


@register_metric("cvar")
class ConditionalValueAtRisk(Metric):
    """The mean return of the worst tenth of the episodes, with a part of an episode counted in part."""

    min_episodes = 50

    def compute(self, outcome: Outcome) -> float:
        return cvar(outcome.returns)


@register_metric("worst_percentile")
class WorstPercentile(Metric):
    """The 10th percentile of the returns."""

    min_episodes = 50

    def compute(self, outcome: Outcome) -> float:
        return float(np.quantile(outcome.returns, TAIL))


@register_metric("success_rate")
class SuccessRate(_ColumnMean):
    """The share of episodes that met the task's own test."""

    column, unit = "success", "ratio"


@register_metric("termination_rate")
class TerminationRate(_ColumnMean):
    """The share of episodes that the environment ended before the time limit, for better or worse."""

    column, unit = "terminated", "ratio"


@register_metric("safety_violations")
class SafetyViolations(_ColumnMean):
    """The mean cost of an episode: a robot's joint-limit cost, or an environment's `info["cost"]`."""

    column = "cost"


def _mean_height(outcome: Outcome) -> float:
    budgets, returns = outcome.mean_returns()
    return float(np.diff(budgets) @ (returns[1:] + returns[:-1]) / 2 / budgets[-1])


@register_metric("normalised_area")
class NormalisedArea(_Normalised):
    """The mean height of the return-budget curve, where random actions score 0 and the clean policy 1."""

    of_curve = True

    def compute(self, outcome: Outcome) -> float:
        return outcome.normalised(_mean_height(outcome))


@register_metric("area_ratio")
class AreaRatio(_OfMeans):
    """RoAd-RL's area: that under the curve over that under the clean return, where that is clearly above zero."""

    of_curve = True

    def compute(self, outcome: Outcome) -> float | None:
        clean = outcome.clean["return"]
        return _mean_height(outcome) / float(clean.mean()) if clearly_positive(clean) else None


@register_metric("sensitivity")
class Sensitivity(_OfMeans):
    """The least-squares slope of the mean return against the budget."""

    of_curve = True

    def compute(self, outcome: Outcome) -> float:
        budgets, returns = outcome.mean_returns()
        spread = budgets - budgets.mean()
        return float(spread @ returns / (spread @ spread))
