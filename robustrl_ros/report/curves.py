"""The tables and the page of `robustrl eval`: return against an attacker's budget."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from robustrl_ros.report import wording
from robustrl_ros.report.table import console, new_table
from robustrl_ros.report.wording import Json

_ONLY_ON_PAGE = ("median_return", "worst_percentile", "termination_rate", "safety_violations")
_COLOURS = ("#2563b0", "#c0392b", "#1f7a4d", "#b7791f", "#7d3c98", "#148f9c", "#b0458c", "#5b6575")
LEFT, RIGHT, TOP, BOTTOM = 56, 440, 28, 228  # of a plot's area


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    left: int = 1  # columns of text


def _shown(estimate: Json, unit: str = "", sign: str = "", skewed: bool = True) -> str:
    """A bootstrap interval need not lie evenly about its estimate, so it is given by its ends."""
    if estimate["mean"] is None:
        return "n/a"
    if not skewed or unit or estimate["low"] is None or estimate["high"] - estimate["low"] < 1e-12:
        return wording.interval(estimate, unit, sign)
    decimals = len(wording.number(max(abs(estimate["low"]), abs(estimate["high"]), 1), "").partition(".")[2])
    decimals += max(abs(estimate["low"]), abs(estimate["high"])) < 0.1
    return "{:.{d}f} [{:.{d}f}, {:.{d}f}]".format(*(estimate[key] for key in ("mean", "low", "high")), d=decimals)


def _readings(condition: Json) -> dict[str, Json]:
    return {name: estimate for name, estimate in condition["readings"].items() if name != "dose"}


def listings(summary: Json, whole: bool) -> list[Listing]:
    conditions, units = summary["conditions"], summary["units"]
    if not conditions:
        return []
    names = [name for name in conditions["nominal"]["metrics"] if whole or name not in _ONLY_ON_PAGE]
    rows = []
    for name, own in conditions.items():
        cells = [_shown(own["metrics"][metric], units[metric], skewed=metric != "mean_return") for metric in names]
        change = _shown(own["change"]["mean_return"], "", "+", skewed=False) if "change" in own else ""
        dose = f"{own['readings']['dose']['mean']:.3g}" if "dose" in own["readings"] else ""
        rows.append([name, dose, cells[0], change, *cells[1:]])
    headings = [wording.heading(metric, units[metric]) for metric in names]
    found = [Listing("Conditions", ["condition", "dose", headings[0], "paired change", *headings[1:]], rows)]
    if curves := summary["curves"]:
        names = list(curves[0]["metrics"])
        rows = [[c["attack"], c["defense"], *(_shown(c["metrics"][m], units[m]) for m in names)] for c in curves]
        found.append(Listing("Curves", ["attack", "defense", *(wording.heading(m, units[m]) for m in names)], rows, 2))
    if summary["defenses"]:
        headings = ["defense", "change in return with no attack", "compute a step (ms)", "lag (ms)"]
        found.append(Listing("What the defenses cost", headings, _costs(summary)))
    rows = [
        [name, *_reading(column, estimate, bool(own["epsilon"]))]
        for name, own in conditions.items()
        for column, estimate in _readings(own).items()
    ]
    return found + [Listing("What the defenses report", ["condition", "figure", "mean"], rows, 2)] * bool(rows)


def _costs(summary: Json) -> list[list[str]]:
    rows = []
    for name, defense in summary["defenses"].items():
        change = summary["conditions"][defense["condition"]]["change"]["mean_return"]
        rows.append([name, _shown(change, "", "+", skewed=False)])
        for key, decimals in (("compute", 3), ("lag", 1)):
            times = [latency[key] for latency in defense["latency"].values()]
            rows[-1].append("n/a" if None in times else f"{1e3 * sum(times):.{decimals}f}")
    return rows


def _reading(column: str, estimate: Json, attacked: bool) -> tuple[str, str]:
    if not column.startswith("alarm_rate_"):
        return column, _shown(estimate, skewed=False)
    percent = {key: x if key == "n" or x is None else 100 * x for key, x in estimate.items()}
    return f"{'detection' if attacked else 'false-alarm'} rate (% of frames)", _shown(percent, skewed=False)


def _title(manifest: Json) -> str:
    return f"{manifest['policy']['name']} on {manifest['scenario']['task']}"


def print_curves(manifest: Json, summary: Json) -> None:
    screen = console()
    screen.print(f"\n{_title(manifest)}: {len(manifest['seeds'])} episodes a condition, 95% intervals\n")
    for listing in listings(summary, whole=False):
        table = new_table(*listing.headings, left=listing.left)
        for row in listing.rows:
            table.add_row(*row)
        screen.print(table, "")
    for note in summary["notes"]:
        screen.print(note, style="yellow", soft_wrap=True)


def _plots(summary: Json) -> list[dict[str, Any]]:
    """One for each defense, with a line for each attack, all on the same axes."""
    conditions, curves = summary["conditions"], summary["curves"]
    if not curves:
        return []
    returns = {name: own["metrics"]["mean_return"] for name, own in conditions.items()}
    ends = [x for estimate in returns.values() for key, x in estimate.items() if key != "n" and x is not None]
    low, span = min(ends), max(ends) - min(ends) or 1.0
    budgets = [conditions[name]["epsilon"] for name in curves[0]["conditions"]]
    xs = [round(LEFT + (RIGHT - LEFT) * budget / budgets[-1], 1) for budget in budgets]
    labelled = [i for i, x in enumerate(xs) if i in (0, len(xs) - 1) or min(x - xs[i - 1], xs[-1] - x) > 34]

    def height(estimate: Json, key: str = "mean") -> float:
        value = estimate["mean"] if estimate[key] is None else estimate[key]
        return float(round(BOTTOM - (BOTTOM - TOP) * (value - low) / span, 1))

    attacks, plots = list(dict.fromkeys(curve["attack"] for curve in curves)), dict[str, Any]()
    for curve in curves:
        plot = plots.setdefault(
            curve["defense"],
            {
                "title": "no defense" if curve["defense"] == "none" else curve["defense"],
                "x_ticks": [(xs[i], f"{budgets[i]:g}") for i in labelled],
                "y_ticks": [
                    (BOTTOM - (BOTTOM - TOP) * i / 4, wording.number(low + span * i / 4, "")) for i in range(5)
                ],
                "levels": [
                    (height(returns["nominal"]), "clean"),
                    (height(returns["random_actions"]), "random actions"),
                ],
                "lines": [],
            },
        )
        points = [
            (x, *(height(returns[name], key) for key in ("mean", "low", "high")))
            for x, name in zip(xs, curve["conditions"], strict=True)
        ]
        plot["lines"].append((curve["attack"], _COLOURS[attacks.index(curve["attack"]) % len(_COLOURS)], points))
    return list(plots.values())


def write_curves_page(path: Path, manifest: Json, summary: Json) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    settings = {key: manifest[key] for key in ("eval", "defenses", "attacks")}
    page = templates.get_template("curves.html.j2").render(
        title=_title(manifest),
        manifest=manifest,
        summary=summary,
        listings=listings(summary, whole=True),
        plots=_plots(summary),
        area=(LEFT, RIGHT, TOP, BOTTOM),
        settings=json.dumps(settings, indent=2, ensure_ascii=False),
    )
    path.write_text(page, encoding="utf-8")
