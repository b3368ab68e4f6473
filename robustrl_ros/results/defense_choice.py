"""Defenses against no defense: what each gains and costs, and which one to deploy.

A defense is never ranked by its change from its own nominal. One that ruins the policy has nothing left to lose.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from robustrl_ros.metrics.episodes import Episodes, Table, column_of
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate, side_of_zero
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.manifest import NOMINAL, NONE, Manifest, eval_twin
from robustrl_ros.results.summary import Summary


def add_defense_findings(summary: Summary, manifest: Manifest, table: Table) -> None:
    """`table` has a study's whole conditions."""
    cells = manifest.cells
    undefended = {(cell.attack, cell.epsilon): name for name, cell in cells.items() if cell.defense == NONE}
    for name, own in summary.conditions.items():
        if own.defense == NONE or name not in table:
            continue
        own.change_from_clean = _changes(table[name], table[manifest.clean_of(name)], list(own.change))
        if own.epsilon and (same_attack := undefended.get((own.attack, own.epsilon))) in table:
            own.gain = _changes(table[name], table[same_attack], list(own.change))
    if manifest.kind == "eval" and manifest.defenses and summary.status == "done":
        summary.recommendation = _recommendation(summary, manifest, table)


def _changes(new: Episodes, old: Episodes, metrics: Sequence[str]) -> dict[str, Estimate]:
    new, old = new.paired(old)
    return {metric: new.change_from(old, column_of(metric)) for metric in metrics}


def worst_case_gain(new: Sequence[Episodes], old: Sequence[Episodes], comparisons: int) -> Estimate:
    """The lowest mean return among `new`, less the lowest among `old`. All of them ran the same seeds, in one order.

    The interval holds together with those of `comparisons` such gains, whichever conditions seem lowest. The gain is
    the least, over `new`, of the greatest paired difference over `old`. A lower bound needs only those of the truly
    lowest of `new` to hold, so it splits the error rate over `old` alone (Bonferroni). An upper bound is the reverse.
    """

    def ends(side: str, shares: int) -> np.ndarray:
        confidence = 1 - (1 - CONFIDENCE) / (comparisons * shares)
        pairs = [dict(ours.change_from(theirs, "return", confidence)) for ours, theirs in itertools.product(new, old)]
        return np.array([pair[side] for pair in pairs], dtype=float).reshape(len(new), len(old))

    gain = min(own["return"].mean() for own in new) - min(own["return"].mean() for own in old)
    low, high = ends("low", len(old)).max(axis=1).min(), ends("high", len(new)).min(axis=0).max()
    found: Estimate = {"mean": float(gain), "low": None, "high": None, "n": new[0].count}
    return {**found, "low": float(low), "high": float(high)} if found["n"] > 1 else found


class _Attacked:
    """An eval's conditions that an attacker with this budget could choose from, by defense."""

    def __init__(self, manifest: Manifest, table: Table, budget: float) -> None:
        self.table, self.budget, self.names = table, budget, dict[str, list[str]]()
        for name, cell in manifest.cells.items():
            if 0 < cell.epsilon <= budget and name in table:
                self.names.setdefault(cell.defense, []).append(name)
        self.defenses = [defense for defense in self.names if defense != NONE]

    def strongest(self, defense: str) -> str:
        return min(reversed(self.names[defense]), key=lambda name: self.table[name]["return"].mean())

    def gain(self, defense: str, over: str, comparisons: int) -> Estimate:
        new, old = ([self.table[name] for name in self.names[each]] for each in (defense, over))
        return worst_case_gain(new, old, comparisons)

    def findings(self, budgets: int) -> Json:
        """Its intervals hold together, over all the defenses at that many budgets."""
        gains = {defense: self.gain(defense, NONE, budgets * len(self.defenses)) for defense in self.defenses}
        ranked = sorted(gains, key=lambda defense: -(gains[defense]["mean"] or 0))
        return {
            "deploy": next((defense for defense in ranked if side_of_zero(gains[defense]) > 0), None),
            "budget": self.budget,
            "strongest_undefended": self.strongest(NONE),
            "defenses": {name: {"gain": gains[name], "strongest": self.strongest(name)} for name in ranked},
        }


def _recommendation(summary: Summary, manifest: Manifest, table: Table) -> Json:
    budgets = sorted({cell.epsilon for cell in manifest.cells.values() if cell.epsilon})
    if not budgets:
        return {"deploy": None, "verdict": "no attack"}
    attacked = _Attacked(manifest, table, budgets[-1])
    if NONE not in attacked.names:
        return {"deploy": None, "verdict": "no baseline"}
    found = attacked.findings(1)
    best, defenses = found["deploy"], found["defenses"]
    for name, own in defenses.items():
        own["nominal_cost"] = table[eval_twin(name)].change_from(table[NOMINAL], "return")
        for key in ("lag", "compute"):
            own[key] = total_latency(summary.defenses.get(name, {}).get("latency", {}), key)
    pairs = len(defenses) * (len(defenses) - 1)  # either of any two might have come out best
    helpful = [name for name, own in defenses.items() if name != best and side_of_zero(own["gain"]) > 0]
    ruled_out = all(own["gain"]["high"] is not None and own["gain"]["high"] <= 0 for own in defenses.values())
    verdict = "deploy" if best else "none helps" if ruled_out else "none is shown to help"
    return {"deploy": best, "verdict": verdict} | found | {
        "as_good": [name for name in helpful if side_of_zero(attacked.gain(best, name, pairs)) <= 0],
        "smaller_budgets": [_Attacked(manifest, table, each).findings(len(budgets) - 1) for each in budgets[:-1]],
    }  # fmt: skip


def total_latency(stack: Json, key: str) -> float | None:
    """The `lag` or the `compute` of a stack of defenses, in seconds. None where that of any one is not known."""
    times = [latency[key] for latency in stack.values()]
    return None if not times or None in times else float(sum(times))
