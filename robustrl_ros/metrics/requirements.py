"""A scenario's `require`: thresholds on its metrics, and whether some episodes show that they are met."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, blaming
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.units import SI_UNITS, parse
from robustrl_ros.metrics import resampling
from robustrl_ros.metrics.base import Metric, MissingEpisodes, Outcome
from robustrl_ros.metrics.episodes import RATES, Episodes, column_of, computed
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate, Span, mean_interval, replicated_interval, span
from robustrl_ros.metrics.record import Record

MET, NOT_MET, NOT_SHOWN = "met", "not met", "not shown"
RESAMPLED = "resampling with an unseen failure"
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
        number = match[2] if unit in SI_UNITS else match[2].strip().removesuffix(unit)  # a plug-in's own unit
        value, stated = parse(number, "ratio" if metric == "peak_joint_speed" else unit)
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


class Verdict(Record):
    """Whether the episodes show that a metric keeps a threshold."""

    metric: str = ""
    condition: str = ""
    comparison: str
    threshold: float
    confidence: float | None = CONFIDENCE
    met: bool = False
    outcome: str | None = None  # format 1 has only `met`
    bound: float | None = None  # the one that decided it
    method: str = ""  # of that bound
    needs: int | None = None  # episodes, where it is not shown
    reason: str = ""
    every_episode: bool = False
    estimate: Estimate = mean_interval([])


@dataclass(frozen=True)
class Claim:
    """That the mean of all episodes like these meets a threshold."""

    values: np.ndarray  # each checkpoint's in turn
    checkpoints: int
    threshold: Threshold
    kind: str = "mean"  # or "rate"
    unseen: Span | None = None

    @property
    def method(self) -> str:
        return "Clopper-Pearson" if self.kind == "rate" else "Gaffke and Student"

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

    def episodes_at_best(self, confidence: float, most: int) -> int | None:
        """If every one went as well as the best of these."""
        best = self.values[np.argmax(self.threshold.sign * self.values)]
        return Claim(np.full(1, best), 1, self.threshold, self.kind, self.unseen).episodes_needed(confidence, most)


class MetricClaim(Claim):
    """The same of a metric that is not a mean. `values` holds the one figure."""

    method = RESAMPLED

    def __init__(self, metric: Metric, episodes: Outcome, figure: float, threshold: Threshold) -> None:
        super().__init__(np.array([figure]), episodes.checkpoints, threshold)
        self.metric, self.episodes = metric, episodes
        self._bounds = functools.cache(self._bounds_of)

    def _bounds_of(self, each: int, confidence: float) -> tuple[float | None, float | None]:
        """Were each checkpoint to have that many episodes, which go as these did."""
        rows = np.arange(self.episodes.count).reshape(self.checkpoints, -1)
        found = resampling.bounds(
            self.metric, self.episodes.take(rows[:, np.arange(each) % rows.shape[1]].ravel()), confidence
        )
        low, high = found or (None, None)
        return (low, high) if self.threshold.sign > 0 else (high, low)

    def bounds(self, confidence: float, wary: bool = True) -> tuple[float | None, float | None]:
        return self._bounds(self.episodes.count // self.checkpoints, confidence)

    def outcome(self, confidence: float) -> str:
        worst, best = self.bounds(confidence)
        return (
            MET if self.threshold.holds(worst) else NOT_SHOWN if best is None or self.threshold.holds(best) else NOT_MET
        )

    def episodes_needed(self, confidence: float, most: int = MAX_EPISODES) -> int | None:
        """In whole repeats of these episodes, since each try is a resampling."""
        seen = self.episodes.count // self.checkpoints

        def shown_by(repeats: int) -> bool:
            return bool(self.threshold.holds(self._bounds(repeats * seen, confidence)[0]))

        repeats = _fewest(shown_by, 1, max(most // seen, 1)) if self.promising else None
        return repeats and repeats * seen

    def episodes_at_best(self, confidence: float, most: int) -> int | None:
        return max(self.metric.min_episodes, resampling.FEWEST)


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


def binds_every_episode(metric: str, threshold: Threshold) -> bool:
    return metric.startswith("peak_") or threshold == Threshold("<=", 0)


def _flattered(column: str, threshold: Threshold) -> bool:
    """Whether an episode that ends early keeps such a limit more easily."""
    return threshold.sign < 0 and column not in (*_WHOLE_ANYWAY, *RATES)


def _ended_early(count: int, of: int) -> tuple[str, str]:
    return NOT_MET, f"{count} of {of} episodes ended early in failure, and those meet no such limit"


def scores_for(metric: str, threshold: Threshold, episodes: Episodes) -> np.ndarray:
    """An episode that is cut short has spent little, which must not count in its favour."""
    values = episodes.column(column_of(metric))
    if metric == "within_budget":
        return np.where(episodes.cut_short, 0, values)
    return np.where(episodes.cut_short, np.inf, values) if _flattered(column_of(metric), threshold) else values


def _metric_claim(
    metric: Metric, threshold: Threshold, episodes: Episodes, outcome: Outcome
) -> Claim | tuple[str, str]:
    try:
        figure, read = metric.estimate(outcome)["mean"], resampling.columns_read(metric, outcome)
    except MissingEpisodes as missing:
        return NOT_SHOWN, missing.args[0]
    if (early := int(episodes.cut_short.sum())) and any(_flattered(name, threshold) for _, name in read):
        return _ended_early(early, episodes.count)
    if figure is None:
        return NOT_SHOWN, "it has no meaning for these episodes"
    return MetricClaim(metric, outcome, figure, threshold)


def claim_of(
    metric: str, threshold: Threshold, episodes: Episodes, outcome: Outcome | None = None
) -> Claim | tuple[str, str]:
    """What is left to weigh; or, where nothing is, the outcome and its reason. `outcome` adds the paired conditions."""
    if kind := computed(metric, episodes.extremes):
        return _metric_claim(kind(), threshold, episodes, outcome or episodes.outcome())
    values, count = scores_for(metric, threshold, episodes), episodes.count
    if early := int(np.isinf(values).sum()):
        return _ended_early(early, count)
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


def weigh(claim: Claim, confidence: float, metric: str = "") -> Verdict:
    threshold, outcome, best = claim.threshold, claim.outcome(confidence), claim.bounds(confidence)[1]
    least, most = claim.bounds(confidence, wary=False)
    verdict = _verdict(metric, threshold, confidence, outcome)
    verdict.method, verdict.bound = claim.method, most if outcome == NOT_MET else least
    if outcome == NOT_MET and threshold.holds(best):
        verdict.bound, verdict.reason = None, "not one episode meets it"
    elif outcome == NOT_SHOWN:
        verdict.bound = None if threshold.holds(least) else least  # one that keeps the limit would mislead
        verdict.needs = needs = claim.episodes_needed(confidence)
        each = " of each checkpoint" * (claim.checkpoints > 1)
        rest = "go as these did" if claim.promising else "go as well as the best of these"
        never = "it needs more training seeds" if each else f"even {MAX_EPISODES:,} such episodes would not show it"
        verdict.reason = f"it needs {needs:,} episodes{each}, if the rest {rest}" if needs else never
    return verdict


def judge(
    metric: str, threshold: Threshold, episodes: Episodes, confidence: float, outcome: Outcome | None = None,
    finished: bool = True,
) -> Verdict:  # fmt: skip
    """The verdict on one requirement, from the episodes of one condition."""
    claim: Claim | tuple[str, str] = NOT_SHOWN, "the run did not finish"
    with blaming(f"the metric {metric}"):
        if (episodes.column("severity_changed") == 1).any():
            claim = NOT_SHOWN, "a severity was changed while it ran, so this is not the test that was asked for"
        elif finished and episodes.count:
            claim = claim_of(metric, threshold, episodes, outcome)
        verdict = (
            _verdict(metric, threshold, confidence, *claim)
            if isinstance(claim, tuple)
            else weigh(claim, confidence, metric)
        )
    verdict.every_episode = binds_every_episode(metric, threshold) and not computed(metric, episodes.extremes)
    verdict.estimate = episodes.estimate(column_of(metric))
    return verdict


def _verdict(metric: str, threshold: Threshold, confidence: float, outcome: str, reason: str = "") -> Verdict:
    return Verdict(
        metric=metric, comparison=threshold.comparison, threshold=threshold.value, confidence=confidence,
        met=outcome == MET, outcome=outcome, bound=None, needs=None, reason=reason,
    )  # fmt: skip
