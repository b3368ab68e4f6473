"""A sweep's episodes, by policy and defense. Only conditions with all of their episodes count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from robustrl_ros.metrics import bootstrap
from robustrl_ros.metrics.episodes import Episodes, Table
from robustrl_ros.metrics.intervals import (
    Estimate,
    change_span,
    clearly_positive,
    confined,
    jackknife_interval,
    replicated_interval,
    span,
    unit_means,
    widened,
    with_unseen_failures,
)
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.manifest import Cell, Manifest
from robustrl_ros.studies.sweep.scores import normalised, weights

Key = tuple[str, str]  # a shift, and a severity of it in words


class PolicyResults:
    """A policy with a defense."""

    def __init__(self, policy: str, defense: str, stated: Json, ends: Json | None, nominal: Episodes) -> None:
        self.policy, self.defense, self.stated, self.ends = policy, defense, stated, ends
        self.checkpoints, self.shifts = len(stated["checkpoints"]), stated["families"]
        self.nominal = nominal
        self.names: dict[Key, str] = {}  # of its shifted conditions
        self.cells: dict[Key, Cell] = {}
        self.episodes: dict[Key, Episodes] = {}

    @property
    def scored(self) -> list[Key]:
        """Empty until all of its conditions have run."""
        keys = [(name, rung) for name, f in self.shifts.items() for rung in f["rungs"] if f["scored"]]
        return keys if self.cells.keys() >= set(keys) else []

    def returns(self, keys: Sequence[Key]) -> np.ndarray:
        return np.array([self.episodes[key]["return"] for key in keys])

    def pooled(self, keys: Sequence[Key], values: np.ndarray) -> np.ndarray:
        """For each episode, the protocol's mean over the conditions."""
        mean: np.ndarray = (
            weights([name for name, _ in keys], [self.shifts[name]["source"] for name, _ in keys]) @ values
        )
        return mean

    def score(self, keys: Sequence[Key]) -> Estimate | None:
        if not keys or not self.ends:
            return None
        return self.score_of(self.pooled(keys, self.returns(keys)))

    def score_of(self, returns: np.ndarray) -> Estimate | None:
        if not self.ends:
            return None
        low, high = normalised(np.array(span(returns, self.nominal.extremes["return"])), self.ends)
        found = replicated_interval(normalised(returns, self.ends), self.checkpoints, unseen=(low, high))
        known = self.nominal.extremes["return"]
        return confined(found, (low, high)) if known and known[1] is not None else found

    def gain_over(self, other: PolicyResults | None) -> Json | None:
        """In points of score, over the conditions that both have."""
        keys = [key for key in self.scored if key in other.scored] if other else []
        if not other or not keys or not self.ends:
            return None
        ours, theirs = (normalised(each.returns(keys), self.ends) for each in (self, other))
        new, old = (self.pooled(keys, each.returns(keys)) for each in (self, other))
        low, high = (
            100
            * np.array(change_span(new, old, self.nominal.extremes["return"]))
            / (self.ends["high"] - self.ends["low"])
        )
        return {
            "score": replicated_interval(self.pooled(keys, ours - theirs), self.checkpoints, unseen=(low, high)),
            "probability_of_improvement": bootstrap.probability_of_improvement(ours, theirs, self.checkpoints),
        }

    def ratio(
        self, statistic: Callable[[np.ndarray], np.ndarray], *returns: np.ndarray, zero: float = 0.0
    ) -> Estimate | None:
        """A figure that divides by the first mean less `zero`, and has no meaning unless that is clearly positive."""
        units = unit_means(np.array(returns) - zero, self.checkpoints)
        if not (clearly_positive(returns[0] - zero) and (units[0].sum() > units[0]).all()):
            return None
        means = units.mean(axis=1)
        lowered = np.array([with_unseen_failures(x, self.nominal.extremes["return"]).mean() for x in returns]) - zero
        extremes = [[means[0], *lowered[1:]]] + [[lowered[0], *means[1:]]] * bool(lowered[0] > 0)
        return widened(jackknife_interval(statistic, units), *statistic(np.array(extremes).T))

    def kept(
        self,
        *keys: Key,
        of: Callable[[np.ndarray], np.ndarray] = lambda shares: shares[0],
        clean: PolicyResults | None = None,
    ) -> Estimate | None:
        """A function of the shares that it keeps, in these conditions, of its own or another's nominal score."""
        if not self.ends:
            return None
        returns = (clean or self).nominal["return"], *self.returns(keys)
        return self.ratio(lambda means: of(means[1:] / means[0]), *returns, zero=self.ends["low"])


def score_ranges(manifest: Manifest, table: Table) -> dict[str, Json | None]:
    """Where none is known, policies on one task share a measured one."""
    best = defaultdict[str, list[float]](list)
    for name, episodes in table.items():
        if (cell := manifest.cells[name]).twin is None:
            best[manifest.policies[cell.policy]["task"]].append(float(episodes["return"].mean()))
    ranges = {}
    for name, own in manifest.policies.items():
        low, high = own.get("random_actions", np.inf), max(best[own["task"]], default=-np.inf)
        measured = {"low": low, "high": high, "from": "random actions, and the best nominal return here"}
        ranges[name] = own["score_range"] or (measured if low < high else None)
    return ranges


def gather(manifest: Manifest, table: Table) -> dict[tuple[str, str], PolicyResults]:
    """By policy and defense. `table` has the whole conditions."""
    ranges, found = score_ranges(manifest, table), dict[tuple[str, str], PolicyResults]()
    for name, episodes in table.items():
        cell = manifest.cells[name]
        if cell.shift is None or cell.rung is None:
            stated = manifest.policies[cell.policy]
            found[cell.policy, cell.defense] = PolicyResults(
                cell.policy, cell.defense, stated, ranges[cell.policy], episodes
            )
        else:
            own, key = found[cell.policy, cell.defense], (cell.shift, cell.rung)
            own.names[key], own.cells[key], own.episodes[key] = name, cell, episodes
    return found
