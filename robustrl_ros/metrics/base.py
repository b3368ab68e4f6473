"""The figures that `robustrl eval` reports, for one attack budget and for the whole curve."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from robustrl_ros.core.errors import RunError, blaming
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.seeds import generator
from robustrl_ros.metrics.intervals import (
    CONFIDENCE,
    Estimate,
    mean_interval,
    rate_interval,
    span,
    widened,
    with_unseen_failures,
)

RESAMPLES = 400
TAIL = 0.1

Columns = Mapping[str, np.ndarray]
"""The numeric columns of `episodes.csv` for one condition. Index i is the same seed in every condition."""


@dataclass(frozen=True)
class Outcome:
    """What a metric is computed from. Its arrays are read-only."""

    curve: Mapping[float, Columns]  # one attack and defense, by rising budget from 0, up to the one being scored
    clean: Columns  # no attack and no defense
    floor: Columns  # uniformly random actions
    extremes: Mapping[str, Sequence[float | None]] = field(default_factory=dict)  # of a column, as in the manifest

    @property
    def episodes(self) -> Columns:
        """At the budget being scored."""
        return self.curve[max(self.curve)]

    @property
    def returns(self) -> np.ndarray:
        return self.episodes["return"]

    def mean_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """The budgets, and the mean return at each."""
        return np.array(list(self.curve)), np.array([columns["return"].mean() for columns in self.curve.values()])

    def normalised(self, value: float) -> float:
        """A return on the scale where random actions score 0 and the clean policy 1."""
        floor = self.floor["return"].mean()
        return float((value - floor) / (self.clean["return"].mean() - floor))

    def take(self, rows: np.ndarray) -> Outcome:
        def taken(columns: Columns) -> Columns:
            return _Taken(columns, rows)

        return Outcome({eps: taken(c) for eps, c in self.curve.items()}, taken(self.clean), taken(self.floor))


class _Taken(Mapping[str, np.ndarray]):
    """A resample that indexes only the columns that a metric asks for."""

    def __init__(self, columns: Columns, rows: np.ndarray) -> None:
        self.columns, self.rows = columns, rows

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name][self.rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)


class Metric:
    """A subclass writes `compute`, and gets a paired bootstrap interval."""

    unit: ClassVar[str] = ""  # "ratio" is shown as a percentage
    of_curve: ClassVar[bool] = False  # one figure for all the budgets, rather than one for each
    min_episodes: ClassVar[int] = 10  # with fewer, a bootstrap interval is too narrow, so none is given

    def compute(self, outcome: Outcome) -> float | None:
        """None where the figure has no meaning."""
        raise NotImplementedError

    def estimate(self, outcome: Outcome) -> Estimate:
        n, value = len(outcome.returns), self.compute(outcome)
        if value is None:
            return {"mean": None, "low": None, "high": None, "n": n}
        if not math.isfinite(value):
            raise RunError(f"the metric {type(self).__name__} gave {value}; return None where it has no meaning")
        estimate: Estimate = {"mean": float(value), "low": None, "high": None, "n": n}
        if n >= self.min_episodes:
            random = generator(0, "bootstrap")
            draws = (random.integers(n, size=n) for _ in range(RESAMPLES))
            with np.errstate(all="ignore"):
                values = np.array([self.compute(outcome.take(rows)) for rows in draws], dtype=float)
            if np.isfinite(values).all():
                low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
                estimate.update({"low": low, "high": high})
        return estimate


METRICS: Registry[type[Metric]] = Registry("metric")
register_metric = METRICS.register


def estimate_all(outcome: Outcome, of_curve: bool) -> dict[str, Estimate]:
    estimates = {}
    for name, metric in METRICS.items():
        if metric.of_curve == of_curve:
            with blaming(f"the metric {name}"):
                estimates[name] = metric().estimate(outcome)
    return estimates


def clearly_positive(values: np.ndarray) -> bool:
    low = mean_interval(values.tolist())["low"]
    return low is not None and low > 0


class _ColumnMean(Metric):
    column: ClassVar[str]

    def compute(self, outcome: Outcome) -> float:
        return float(outcome.episodes[self.column].mean())

    def estimate(self, outcome: Outcome) -> Estimate:
        values = outcome.episodes.get(self.column, np.zeros(0))
        if self.unit == "ratio":
            return rate_interval(values.tolist())
        return mean_interval(values.tolist(), unseen=span(values, outcome.extremes.get(self.column)))


class _OfMeans(Metric):
    """A function of mean returns. Its interval allows for failures too rare to have come up, which no resample has."""

    def estimate(self, outcome: Outcome) -> Estimate:
        def lowered(columns: Columns) -> Columns:
            return {"return": with_unseen_failures(columns["return"], outcome.extremes.get("return", (0.0, None)))}

        attacked = replace(outcome, curve={eps: lowered(own) if eps else own for eps, own in outcome.curve.items()})
        clean = replace(outcome, clean=lowered(outcome.clean))
        above_floor = clean.clean["return"].mean() > outcome.floor["return"].mean()
        return widened(super().estimate(outcome), *map(self.compute, [attacked] + [clean] * bool(above_floor)))


class _Normalised(_OfMeans):
    """It has no meaning unless the clean policy clearly beats random actions."""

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
        ranked = np.sort(outcome.returns)
        return float(np.average(ranked, weights=np.clip(TAIL * len(ranked) - np.arange(len(ranked)), 0, 1)))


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
