"""The page of `robustrl run`. It draws by itself, so that the recorder node need not load Matplotlib."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.html import write_html
from robustrl_ros.report.wording import Json

MAX_DOTS = 200  # episodes drawn for each condition


@dataclass(frozen=True)
class Strip:
    """One metric's episodes, each as a place from 0 to 1 along an axis that all the conditions share."""

    title: str
    low: str
    high: str
    dots: dict[str, list[tuple[float, bool, str]]]  # by condition: place, not failed, episode


def _strips(summary: Json, rows: list[dict[str, str]]) -> list[Strip]:
    strips = []
    for metric, unit in summary["units"].items():
        scored = [row for row in rows if row.get(metric) and unit != "ratio" and int(row["episode"]) < MAX_DOTS]
        values = [float(row[metric]) for row in scored]
        if values and max(values) - min(values) > 1e-12:
            low, high = min(values), max(values)
            dots: dict[str, list[tuple[float, bool, str]]] = {name: [] for name in summary["conditions"]}
            for row, value in zip(scored, values, strict=True):
                dots[row["condition"]].append(((value - low) / (high - low), row["success"] != "0", row["episode"]))
            shown = {name: dots[name] for name in dots if not name.startswith("only_")}
            ends = (wording.number(low, unit), wording.number(high, unit))
            strips.append(Strip(wording.heading(metric, unit), *ends, shown))
    return strips


def write_page(path: Path, manifest: Json, summary: Json, rows: list[dict[str, str]]) -> None:
    write_html(path, "run.html.j2", manifest, summary, manifest["scenario"], strips=_strips(summary, rows))


def run_page(manifest: Json, summary: Json) -> Page:
    """Its tables and figures, for export."""
    page, conditions = Page(manifest["name"]), summary["conditions"]
    paired = {name: own["change"] for name, own in conditions.items() if "change" in own}
    rows = [
        [wording.heading(metric, unit)]
        + [wording.interval(own["metrics"][metric], unit) for own in conditions.values()]
        + [wording.interval(own[metric], unit, "+") for own in paired.values()]
        for metric, unit in summary["units"].items()
    ]
    page.add(Listing("Metrics", ["", *conditions, *(f"change, {name}" for name in paired)], rows))
    page.add(Listing("Doses", ["shift", "severity", "dose delivered"], [*map(list, wording.doses(manifest, summary))]))
    changes = {name: own["return"] for name, own in paired.items() if own["return"]["n"]}
    page.add(Gallery("Changes", [plots.changes("change in return", changes)] * bool(changes)))
    return page
