"""The episodes of a condition as arrays, and the figures that every command gives for them."""

from __future__ import annotations

import csv
import itertools
import math
from array import array
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.metrics.base import METRICS, LazyColumns, Metric, Outcome
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate, change_span, confined, replicated_interval, span

RATES = {
    "success": "success_rate", "upright": "upright", "reflex": "reflex", "within_budget": "within_budget",
    "terminated": "termination_rate",
}  # fmt: skip
"""The columns that hold 0 or 1, with the name of their mean."""

_IDENTITY = (
    "training_seed", "seed", "episode", "episode_seed", "batch_first", "batch_size", "terminated", "severity_changed",
    "epsilon",
)  # fmt: skip


class Episodes(dict[str, np.ndarray]):
    """The numeric columns of one condition, with NaN for a blank. `row` counts the file's episodes from 1."""

    extremes: Mapping[str, Sequence[float | None] | None] = {}  # of each metric that a failure can move

    @property
    def count(self) -> int:
        return len(self["row"])

    @property
    def checkpoints(self) -> int:
        return len(np.unique(self["training_seed"])) if self.count else 1

    @property
    def cut_short(self) -> np.ndarray:
        """Which of them ended before their time, and not by succeeding."""
        early: np.ndarray = (self.column("terminated") == 1) & (self.column("success") != 1)
        return early

    def column(self, name: str) -> np.ndarray:
        return self.get(name, np.full(self.count, np.nan))

    def _whole(self, name: str, values: np.ndarray) -> np.ndarray:
        """Which episodes lack a metric depends on how they went, so the others would give a biased figure."""
        return values * np.nan if name in self.extremes and np.isnan(values).any() else values

    def estimate(self, name: str, confidence: float = CONFIDENCE) -> Estimate:
        values = self._whole(name, self.column(name))
        unseen = span(values, self.extremes[name]) if name in self.extremes else None
        found = replicated_interval(values, self.checkpoints, "rate" if name in RATES else "mean", confidence, unseen)
        known = self.extremes.get(name)
        return confined(found, unseen) if unseen and known and known[1] is not None else found

    def change_from(self, twin: Episodes, name: str, confidence: float = CONFIDENCE) -> Estimate:
        """The twin has the same seeds in the same order."""
        new, old = self.column(name), twin.column(name)
        unseen = change_span(new, old, self.extremes[name]) if name in self.extremes and self.count else None
        kind = "rate_change" if name in RATES else "mean"
        return replicated_interval(self._whole(name, new - old), self.checkpoints, kind, confidence, unseen)

    def paired(self, twin: Episodes) -> tuple[Episodes, Episodes]:
        """Those of its episodes whose seed the twin ran too, and the twin's in the same order."""
        places = {seed: place for place, seed in enumerate(twin.column("episode_seed"))}
        seeds = self.column("episode_seed")
        kept = np.isin(seeds, list(places))
        return self.take(kept), twin.take(np.array([places[seed] for seed in seeds[kept]], dtype=int))

    def outcome(
        self, clean: Episodes | None = None, floor: Episodes | None = None, curve: Mapping[float, Episodes] = {}
    ) -> Outcome:
        """As a metric is given them: only the columns that every episode has, and the conditions that pair in full."""

        def whole(own: Episodes) -> LazyColumns:
            return LazyColumns([name for name, x in own.items() if not np.isnan(x).any()], own.__getitem__)

        others = {name: self.paired(own)[1] for name, own in (("clean", clean), ("floor", floor)) if own is not None}
        parts: dict[str, Any] = {name: whole(own) for name, own in others.items() if own.count == self.count}
        if curve:
            parts["curve"] = {epsilon: whole(own) for epsilon, own in curve.items()}
        return Outcome(whole(self), **parts, extremes=self.extremes, checkpoints=self.checkpoints)

    def take(self, rows: np.ndarray) -> Episodes:
        taken = Episodes({name: column[rows] for name, column in self.items()})
        taken.extremes = self.extremes
        return taken


Table = dict[str, Episodes]


def column_of(metric: str) -> str:
    """The column of `episodes.csv` that it is the mean of, if it is one."""
    return (METRICS[metric].column if metric in METRICS else "") or metric


def computed(metric: str, columns: Container[str]) -> type[Metric] | None:
    """Its class, unless it is the mean of a column. A task's own column keeps its name against a plug-in's metric."""
    kind = METRICS.get(metric)
    return kind if kind and not kind.column and metric not in columns else None


def units_of(columns: Mapping[str, str]) -> dict[str, str]:
    """Of every metric: the means of these columns, which are given with their units, and the registered ones."""
    own = {RATES.get(name, name): unit for name, unit in columns.items()}
    return own | {name: kind.unit for name, kind in METRICS.items() if name not in own}


class Scored(Protocol):
    """A plan or a manifest."""

    @property
    def metrics(self) -> Mapping[str, str]: ...

    @property
    def extremes(self) -> Mapping[str, Sequence[float | None]]: ...


def tabulate(
    scored: Scored, rows: Iterable[Mapping[str, Any]], names: Mapping[str, str], readings: Sequence[str] = (),
    simulated: bool = True,
) -> Table:  # fmt: skip
    """By condition, for those that have episodes. `names` has each condition by the text that its rows give."""
    wanted = list(dict.fromkeys([*_IDENTITY, *scored.metrics, *readings]))
    found: dict[str, dict[str, array[float]]] = {}
    for number, row in enumerate(rows, 1):
        try:
            own = found.setdefault(names[row["condition"]], {"row": array("d")})
            for name in wanted:
                blank = row.get(name) in (None, "")
                if not blank and name not in own:
                    own[name] = array("d", itertools.repeat(math.nan, len(own["row"])))
                if name in own:
                    own[name].append(math.nan if blank else float(row[name]))
            own["row"].append(number)
        except (KeyError, ValueError, csv.Error) as error:
            raise InputError(f"episode {number} is not as it was written ({error})") from None
    table = {name: Episodes({key: np.asarray(x) for key, x in own.items()}) for name, own in found.items()}
    extremes = {name: scored.extremes.get(name) for name in scored.metrics if name != "latency"}
    for episodes in table.values():
        episodes.extremes = extremes
        if simulated and "success" in episodes:  # some environments report only a success
            episodes["success"] = np.nan_to_num(episodes["success"])
    return table


def episodes_of(plan: Scored, rows: Iterable[Mapping[str, Any]]) -> Episodes:
    """Scores that belong to no results, such as those of selection episodes."""
    numbered = ({**row, "condition": "", "training_seed": 0, "episode_seed": at} for at, row in enumerate(rows))
    return tabulate(plan, numbered, {"": ""})[""]
