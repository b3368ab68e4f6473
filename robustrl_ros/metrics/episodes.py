"""`episodes.csv` as arrays, for any kind of results."""

from __future__ import annotations

import csv
import itertools
import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate, change_span, confined, replicated_interval, span
from robustrl_ros.results import store

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Plan

RATES = {"success": "success_rate", "upright": "upright", "reflex": "reflex", "within_budget": "within_budget"}
WORST = 5  # episodes in a report
_IDENTITY = (
    "training_seed", "seed", "episode", "episode_seed", "batch_first", "batch_size", "terminated", "severity_changed",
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

    def change_from(self, twin: Episodes, name: str) -> Estimate:
        """The twin has the same seeds in the same order."""
        new, old = self.column(name), twin.column(name)
        unseen = change_span(new, old, self.extremes[name]) if name in self.extremes and self.count else None
        kind = "rate_change" if name in RATES else "mean"
        return replicated_interval(self._whole(name, new - old), self.checkpoints, kind, unseen=unseen)

    def describe(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """A condition's entry in `summary.json`."""
        return {
            "episodes": self.count,
            "checkpoints": self.checkpoints,
            "metrics": {RATES.get(name, name): self.estimate(name) for name in manifest["metrics"]},
            "readings": {name: self.estimate(name) for name in manifest["readings"] if name in self},
        }

    def take(self, rows: np.ndarray) -> Episodes:
        taken = Episodes({name: column[rows] for name, column in self.items()})
        taken.extremes = self.extremes
        return taken

    def batch_of(self, row: int) -> tuple[list[int], int]:
        """The seeds of the episodes that ran side by side with this one, and its place among them."""
        at = np.flatnonzero(self["row"] == row)[0]
        mates = np.logical_and(*(self[name] == self[name][at] for name in ("training_seed", "batch_first")))
        return self["episode_seed"][mates].astype(int).tolist(), int(mates[:at].sum())


Table = dict[str, Episodes]


def read_table(out: Path, manifest: Mapping[str, Any]) -> Table:
    try:
        return tabulate(manifest, store.each_episode(out))
    except InputError as error:
        raise InputError(f"{out / store.EPISODES}: {error}") from None


def tabulate(manifest: Mapping[str, Any], rows: Iterable[Mapping[str, Any]]) -> Table:
    """By condition, for those that have episodes."""
    names = {store.as_text(name): name for name in manifest["conditions"]}
    wanted = list(dict.fromkeys([*_IDENTITY, *manifest["metrics"], *manifest["readings"]]))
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
    extremes = {name: manifest.get("extremes", {}).get(name) for name in manifest["metrics"] if name != "latency"}
    for episodes in table.values():
        episodes.extremes = extremes
        if manifest["robot"] == "simulated" and "success" in episodes:  # some environments report only a success
            episodes["success"] = np.nan_to_num(episodes["success"])
    return table


def episodes_of(plan: Plan, rows: Iterable[Mapping[str, Any]]) -> Episodes:
    """Scores that belong to no results, such as those of selection episodes."""
    stated = {"conditions": [""], "metrics": plan.metrics, "readings": [], "extremes": plan.extremes}
    return tabulate(stated | {"robot": "simulated"}, ({**row, "condition": "", "training_seed": 0} for row in rows))[""]


def worst_episodes(table: Table) -> list[dict[str, Any]]:
    """Failures first, then by return. Each condition gives its worst before any gives a second."""
    ranked = []
    for name, own in table.items():
        own = own.take(~np.isnan(own.column("return") + own.column("steps")))  # hardware may lack them
        success = own.column("success")
        for rank, at in enumerate(np.lexsort((own.column("return"), success != 0))[:WORST]):
            episode: dict[str, Any] = {
                key: int(own[key][at]) for key in ("row", "training_seed", "seed", "episode", "steps")
            }
            episode |= {"condition": name, "success": None if np.isnan(success[at]) else bool(success[at])}
            ranked.append(((success[at] != 0, rank, own["return"][at]), episode | {"return": own["return"][at]}))
    return [episode for _, episode in sorted(ranked, key=lambda pair: pair[0])[:WORST]]
