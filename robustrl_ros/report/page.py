"""`report.html`: one file that opens offline, and runs no script."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import jinja2

from robustrl_ros.report import wording
from robustrl_ros.report.wording import Json

MAX_DOTS = 200  # episodes drawn for each condition


@dataclass(frozen=True)
class Strip:
    """One metric's episodes, each as a place from 0 to 1 along an axis that all the conditions share."""

    title: str
    low: str
    high: str
    dots: dict[str, list[tuple[float, bool, str]]]  # by condition: place, success, episode


def _strips(summary: Json, rows: list[dict[str, str]]) -> list[Strip]:
    strips = []
    for metric, unit in summary["units"].items():
        scored = [row for row in rows if row.get(metric) and unit != "ratio" and int(row["episode"]) < MAX_DOTS]
        values = [float(row[metric]) for row in scored]
        if values and max(values) - min(values) > 1e-12:
            low, high = min(values), max(values)
            dots: dict[str, list[tuple[float, bool, str]]] = {name: [] for name in summary["conditions"]}
            for row, value in zip(scored, values, strict=True):
                dots[row["condition"]].append(((value - low) / (high - low), row["success"] == "1", row["episode"]))
            shown = {name: dots[name] for name in dots if not name.startswith("only_")}
            ends = (wording.number(low, unit), wording.number(high, unit))
            strips.append(Strip(wording.heading(metric, unit), *ends, shown))
    return strips


def write_page(path: Path, manifest: Json, summary: Json, rows: list[dict[str, str]]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("run.html.j2").render(
        manifest=manifest,
        summary=summary,
        say=wording,
        strips=_strips(summary, rows),
        scenario=json.dumps(manifest["scenario"], indent=2, ensure_ascii=False),
    )
    path.write_text(page, encoding="utf-8")
