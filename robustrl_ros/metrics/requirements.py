"""A scenario's `require`: thresholds on its metrics, and whether some episodes show that they are met."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.units import parse
from robustrl_ros.metrics.episodes import RATES, Episodes
from robustrl_ros.metrics.intervals import Span, replicated_interval, span

MET, NOT_MET, NOT_SHOWN = "met", "not met", "not shown"
EVERY = 0.9  # a limit on every episode is shown once at least this share of them is shown to keep it
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_WHOLE_ANYWAY = ("latency", "safe_stops", "return", "learner_return")  # an early end flatters no limit on these


@dataclass(frozen=True)
class Threshold:
    comparison: str
    value: float

    @classmethod
    def read(cls, typed: object, unit: str, metric: str = "") -> Threshold:
        match = re.fullmatch(r"\s*([<>]=?)(.*)", str(typed).replace("≥", ">=").replace("≤", "<="))
        if not match:
            raise InputError(f'expected a comparison in quotes, such as ">= 0.95", not {typed!r}')
        value, stated = parse(match[2], "ratio" if metric == "peak_joint_speed" else unit)
        threshold = cls(match[1], value)
        if metric == "latency" and not stated and value >= 1:
            raise InputError(f"give the latency a unit, as in {value:g} ms")
        if unit == "ratio" and not 0 <= threshold.value <= 1:
            raise InputError(f"a rate lies between 0 and 1, not {threshold.value:g}; for a percentage, add %")
        return threshold

    @property
    def sign(self) -> int:
        """Of a change for the better."""
        return 1 if self.comparison.startswith(">") else -1

    def holds(self, value: Any) -> Any:
        return value is not None and _COMPARISONS[self.comparison](value, self.value)


@dataclass(frozen=True)
class Claim:
    """That the mean of all episodes like these meets a threshold."""

    values: np.ndarray  # each checkpoint's in turn
    checkpoints: int
    threshold: Threshold
    kind: str = "mean"  # or "rate"
    unseen: Span | None = None

    def bounds(self, confidence: float, wary: bool = True) -> tuple[float | None, float | None]:
        """The worst and the best that the mean may be, each at `confidence`.

        `wary` lets an unseen episode lie as far beyond the limit as the mean lies within it. Otherwise a metric that
        has always been zero would show any limit on two episodes.
        """
        unseen, limit = self.unseen, self.threshold.value
        if unseen and wary:
            mirrored = 2 * limit - float(self.values.mean())
            unseen = min(unseen[0], mirrored), max(unseen[1], mirrored)
        found = replicated_interval(self.values, self.checkpoints, self.kind, 2 * confidence - 1, unseen)
        return (found["low"], found["high"]) if self.threshold.sign > 0 else (found["high"], found["low"])

    def outcome(self, confidence: float) -> str:
        worst, best = self.bounds(confidence)
        if self.threshold.holds(worst):
            return MET
        refuted = best is not None and not self.threshold.holds(best)
        return NOT_MET if refuted or not self.threshold.holds(self.values).any() else NOT_SHOWN

    @property
    def promising(self) -> bool:
        return bool(self.threshold.sign * (self.values.mean() - self.threshold.value) > 0)

    def episodes_needed(self, confidence: float, most: int = MAX_EPISODES) -> int | None:
        """Of each checkpoint, if the further ones go as these did; or, where that would never do, as the best did."""
        rows = self.threshold.sign * np.sort(self.threshold.sign * self.values.reshape(self.checkpoints, -1))
        seen = rows.shape[1]

        def shown_by(count: int) -> bool:
            more = ((np.arange(count - seen) + 0.5) * seen / max(count - seen, 1)).astype(int)
            values = np.hstack([rows, rows[:, more if self.promising else np.full_like(more, -1)]])
            claim = Claim(values.ravel(), self.checkpoints, self.threshold, self.kind, self.unseen)
            return bool(self.threshold.holds(claim.bounds(confidence)[0]))

        return _fewest(shown_by, seen, most)


def _fewest(enough: Callable[[int], bool], low: int, most: int) -> int | None:
    high = low
    while not enough(high):
        if high >= most:
            return None
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def column_of(metric: str) -> str:
    return next((column for column, name in RATES.items() if name == metric), metric)


def binds_every_episode(metric: str, threshold: Threshold) -> bool:
    return metric.startswith("peak_") or threshold == Threshold("<=", 0)


def scores_for(metric: str, threshold: Threshold, episodes: Episodes) -> np.ndarray:
    """An episode that is cut short has spent little, which must not count in its favour."""
    values = episodes.column(column_of(metric))
    if metric == "within_budget":
        return np.where(episodes.cut_short, 0, values)
    flattered = threshold.sign < 0 and metric not in (*_WHOLE_ANYWAY, *RATES.values())
    return np.where(episodes.cut_short, np.inf, values) if flattered else values


def claim_of(metric: str, threshold: Threshold, episodes: Episodes) -> Claim | tuple[str, str]:
    """What is left to weigh; or, where nothing is, the outcome and its reason."""
    values, count = scores_for(metric, threshold, episodes), episodes.count
    if early := int(np.isinf(values).sum()):
        return NOT_MET, f"{early} of {count} episodes ended early in failure, and those meet no such limit"
    every = binds_every_episode(metric, threshold)
    if every and (missed := values[~np.isnan(values) & ~threshold.holds(values)]).size:
        worst = missed.min() if threshold.sign > 0 else missed.max()
        return NOT_MET, f"every episode must keep it, and {missed.size} of {count} miss it, the worst at {worst:.4g}"
    if lacking := int(np.isnan(values).sum()):
        return NOT_SHOWN, f"{lacking} of {count} episodes have no such figure"
    if every:
        return Claim(np.ones(count), 1, Threshold(">=", EVERY), "rate")
    if (column := column_of(metric)) in RATES:
        return Claim(values, episodes.checkpoints, threshold, "rate")
    unseen = span(values, episodes.extremes[column]) if column in episodes.extremes else (values.min(), values.max())
    return Claim(values, episodes.checkpoints, threshold, "mean", unseen)


def weigh(claim: Claim, confidence: float) -> dict[str, Any]:
    """The `outcome`, the `bound` that decided it, and where it is not shown, the episodes that it `needs`."""
    outcome, best = claim.outcome(confidence), claim.bounds(confidence)[1]
    least, most = claim.bounds(confidence, wary=False)
    misleading = outcome == NOT_SHOWN and claim.threshold.holds(least)
    found = {"outcome": outcome, "bound": None if misleading else least, "needs": None, "reason": ""}
    if outcome == NOT_MET and claim.threshold.holds(best):
        return found | {"bound": None, "reason": "not one episode meets it"}
    if outcome == NOT_MET:
        return found | {"bound": most}
    if outcome == NOT_SHOWN:
        needs = claim.episodes_needed(confidence)
        each = " of each checkpoint" * (claim.checkpoints > 1)
        rest = "go as these did" if claim.promising else "go as well as the best of these"
        reason = f"it needs {needs or 0:,} episodes{each}, if the rest {rest}"
        never = "it needs more training seeds" if each else f"even {MAX_EPISODES:,} such episodes would not show it"
        return found | {"needs": needs, "reason": reason if needs else never}
    return found


def judge(manifest: Mapping[str, Any], condition: str, episodes: Episodes, confidence: float) -> list[dict[str, Any]]:
    """The verdicts on one condition."""
    verdicts = []
    for metric, (comparison, value) in manifest["require"].items():
        threshold, claim = Threshold(comparison, value), (NOT_SHOWN, "the run did not finish")
        if (episodes.column("severity_changed") == 1).any():
            claim = NOT_SHOWN, "a severity was changed while it ran, so this is not the test that was asked for"
        elif manifest["status"] == "done" and episodes.count:
            claim = claim_of(metric, threshold, episodes)  # type: ignore[assignment]
        found = _settled(*claim) if isinstance(claim, tuple) else weigh(claim, confidence)
        verdicts.append(
            {
                "metric": metric,
                "condition": condition,
                "comparison": comparison,
                "threshold": value,
                "every_episode": binds_every_episode(metric, threshold),
                "estimate": episodes.estimate(column_of(metric)),
                "confidence": confidence,
                "met": found["outcome"] == MET,
            }
            | found
        )
    return verdicts


def _settled(outcome: str, reason: str) -> dict[str, Any]:
    return {"outcome": outcome, "bound": None, "needs": None, "reason": reason}
