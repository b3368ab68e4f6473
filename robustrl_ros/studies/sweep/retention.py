"""The share of its successes that a policy keeps under each shift, beside figures that someone has published."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from robustrl_ros.core.options import Options
from robustrl_ros.metrics.episodes import Episodes, Table
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.summary import ConditionSummary


class Published(Options):
    name: str = Field(min_length=1, max_length=200)
    note: str = Field("", max_length=2000)
    retention: dict[str, Annotated[float, Field(ge=0)]] = Field(min_length=1)  # by shift, at its worst severity


def retention(shifted: Episodes, nominal: Episodes) -> Json | None:
    """From the two rates' exact bounds, each at half the error rate. So it is on the wide side, even at 0 and 1."""
    top, bottom = (dict[str, Any](own.estimate("success", (1 + CONFIDENCE) / 2)) for own in (shifted, nominal))
    if not bottom["low"] or bottom["low"] <= 0 or top["low"] is None:
        return None
    ends = {"low": max(top["low"], 0) / bottom["high"], "high": top["high"] / bottom["low"]}
    return {"mean": top["mean"] / bottom["mean"], **ends, "n": top["n"]}


def _order(published: dict[str, float], ours: dict[str, Json]) -> Json:
    """Each pair of shifts, milder first by the published figures. Ours decide one only where their intervals part."""
    pairs: dict[str, list[list[str]]] = {"same": [], "reversed": [], "undecided": []}
    for milder, worse in itertools.combinations(sorted(ours, key=lambda name: -published[name]), 2):
        if published[milder] > published[worse]:
            a, b = ours[milder], ours[worse]
            verdict = "same" if a["low"] > b["high"] else "reversed" if b["low"] > a["high"] else "undecided"
            pairs[verdict].append([milder, worse])
    return pairs


def summarise_retention(published: Json, conditions: Mapping[str, ConditionSummary], table: Table) -> list[Json]:
    by_policy = defaultdict[tuple[str, str], list[Json]](list)
    for name, own in sorted(conditions.items(), key=lambda pair: pair[1].distance):
        if own.twin and own.shift in published["retention"]:
            kept = retention(table[name], table[conditions[own.twin].twin or own.twin])  # with no defense
            by_policy[own.policy, own.defense].append({"shift": own.shift, "rung": own.rung, "kept": kept})
    found = []
    for (policy, defense), rungs in by_policy.items():
        worst = {rung["shift"]: rung["kept"] for rung in rungs if rung["kept"]}
        order = _order(published["retention"], worst)
        found.append({"policy": policy, "defense": defense, "rungs": rungs, "order": order})
    return found
