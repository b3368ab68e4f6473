"""The tables and figures that every study has for its conditions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from robustrl_ros.core.units import in_signal_units, readable
from robustrl_ros.report import plots
from robustrl_ros.report.blocks import Gallery, Listing
from robustrl_ros.report.wording import Json, figure, heading, number, verdicts
from robustrl_ros.results.manifest import NONE, Cell, Manifest
from robustrl_ros.results.summary import ConditionSummary, Summary

_T = TypeVar("_T")
ONE_CHECKPOINT = "Intervals are at 95 %. Those of a single checkpoint leave out training variance."


def in_eights(groups: Mapping[str, _T]) -> Iterator[dict[str, _T]]:
    """As many as a plot has colours."""
    items, size = list(groups.items()), len(plots.COLOURS)
    return (dict(items[first : first + size]) for first in range(0, len(items), size))


def outcomes(units: Json) -> list[str]:
    """Return never stands without the constraint beside it."""
    return [metric for metric in ("success_rate", "upright", "return", "cost", "within_budget") if metric in units]


def required(summary: Summary) -> list[tuple[bool, str]]:
    """The verdicts, each with its condition."""
    return [
        (met, f"{own.condition}: {line}") for own, (met, line) in zip(summary.require, verdicts(summary), strict=True)
    ]


def from_clean(own: ConditionSummary) -> Json:
    """Its paired changes from no shift and no defense."""
    return own.change if own.defense == NONE else own.change_from_clean


def condition_listing(summary: Summary) -> Listing:
    units, conditions = summary.units, summary.conditions
    rows = [
        [
            name, str(own.episodes), *(figure(own.metrics.get(m), units[m]) for m in outcomes(units)),
            figure(from_clean(own).get("return"), "", "+") if own.change else "", number(own.cvar or 0.0, ""),
            figure(own.score),
        ]
        for name, own in conditions.items()
    ]  # fmt: skip
    headings = ["condition", "episodes", *(heading(metric, units[metric]) for metric in outcomes(units))]
    defended = any(own.defense != NONE for own in conditions.values())
    note = "A change is from nominal with no defense, so a defense's own cost counts." * defended
    return Listing("Conditions", [*headings, "paired change in return", "CVaR", "score"], rows, note=note)


def _budget(cell: Cell, label: str) -> str:
    """Of an attack: its budget in each signal's own unit."""
    if label not in cell.scales:
        return ""
    shifts = dict(zip(cell.doses, next(iter(cell.cases.values())).values or (), strict=True))
    budget = shifts[label]["severity"][1]
    return f" (up to {in_signal_units(budget, cell.scales[label])})"


def dose_listing(manifest: Manifest, summary: Summary) -> Listing:
    rows = [
        [name, label, asked + _budget(manifest.cells[name], label), readable(dose["mean"] or 0.0, unit)]
        for name, own in summary.conditions.items()
        for label, (asked, unit) in manifest.cells[name].doses.items()
        if (dose := own.readings.get(f"dose_{label}"))
    ]
    note = "What each shift really delivered, on average. An episode that ends before a push has none."
    return Listing("Doses", ["condition", "shift", "severity", "dose delivered"], rows, 2, note)


def cost_gallery(groups: Mapping[str, Sequence[ConditionSummary]]) -> Gallery:
    costly = any(own.metrics["cost"]["mean"] for conditions in groups.values() for own in conditions)
    drawn = [plots.return_against_cost("return against cost", part) for part in in_eights(groups)] * costly
    note = "A mark is a condition. Both are sums over an episode. A robot's cost is for nearing its joint limits."
    return Gallery("Return against cost", drawn, note)
