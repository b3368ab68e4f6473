"""`episodes.csv` as arrays, for any kind of results."""

from __future__ import annotations

import csv
import itertools
import math
from array import array
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.statistics import CONFIDENCE, Estimate, replicated_interval

RATES = {"success": "success_rate", "within_budget": "within_budget"}
WORST = 5  # episodes in a report
_IDENTITY = ("training_seed", "seed", "episode", "episode_seed", "batch_first", "batch_size", "terminated")


class Episodes(dict[str, np.ndarray]):
    """The numeric columns of one condition, with NaN for a blank. `row` counts the file's episodes from 1."""

    @property
    def count(self) -> int:
        return len(self["row"])

    @property
    def checkpoints(self) -> int:
        return len(np.unique(self["training_seed"]))

    def estimate(self, column: str, confidence: float = CONFIDENCE) -> Estimate:
        values = self.get(column, np.full(self.count, np.nan))
        return replicated_interval(values, self.checkpoints, "rate" if column in RATES else "mean", confidence)

    def change_from(self, twin: Episodes, column: str) -> Estimate:
        """The twin has the same seeds in the same order."""
        change = self[column] - twin[column] if column in self and column in twin else np.full(self.count, np.nan)
        return replicated_interval(change, self.checkpoints, "rate_change" if column in RATES else "mean")

    def describe(self, manifest: Mapping[str, Any]) -> dict[str, Any]:
        """A condition's entry in `summary.json`."""
        return {
            "episodes": self.count,
            "checkpoints": self.checkpoints,
            "metrics": {RATES.get(name, name): self.estimate(name) for name in manifest["metrics"] if name in self},
            "readings": {name: self.estimate(name) for name in manifest["readings"] if name in self},
        }

    def take(self, rows: np.ndarray) -> Episodes:
        return Episodes({name: column[rows] for name, column in self.items()})

    def batch_of(self, row: int) -> tuple[list[int], int]:
        """The seeds of the episodes that ran side by side with this one, and its place among them."""
        at = np.flatnonzero(self["row"] == row)[0]
        mates = np.logical_and(*(self[name] == self[name][at] for name in ("training_seed", "batch_first")))
        return self["episode_seed"][mates].astype(int).tolist(), int(mates[:at].sum())


Table = dict[str, Episodes]


def read_table(out: Path, manifest: Mapping[str, Any]) -> Table:
    """By condition, for those that have episodes."""
    names = {results.as_text(name): name for name in manifest["conditions"]}
    wanted, path = [*_IDENTITY, *manifest["metrics"], *manifest["readings"]], out / results.EPISODES
    found: dict[str, dict[str, array[float]]] = {}
    for number, row in enumerate(results.each_episode(out), 1):
        try:
            own = found.setdefault(names[row["condition"]], {"row": array("d")})
            for name in wanted:
                if row.get(name) and name not in own:
                    own[name] = array("d", itertools.repeat(math.nan, len(own["row"])))
                if name in own:
                    own[name].append(float(row[name] or "nan"))
            own["row"].append(number)
        except (KeyError, ValueError, csv.Error) as error:
            raise InputError(f"{path}: episode {number} is not as it was written ({error})") from None
    return {name: Episodes({key: np.asarray(x) for key, x in own.items()}) for name, own in found.items()}


def worst_episodes(table: Table) -> list[dict[str, Any]]:
    """Failures first, then by return. Each condition gives its worst before any gives a second."""
    ranked = []
    for name, own in table.items():
        if {"return", "success", "steps"} <= own.keys():
            own = own.take(~np.isnan(own["return"] + own["success"] + own["steps"]))  # hardware may lack them
            for rank, at in enumerate(np.lexsort((own["return"], own["success"]))[:WORST]):
                episode: dict[str, Any] = {
                    key: int(own[key][at]) for key in ("row", "training_seed", "seed", "episode", "steps")
                }
                episode |= {"condition": name, "success": bool(own["success"][at] == 1)}
                ranked.append(((episode["success"], rank, own["return"][at]), episode | {"return": own["return"][at]}))
    return [episode for _, episode in sorted(ranked, key=lambda pair: pair[0])[:WORST]]
