"""The tables and the page of `robustrl eval`: return against an attacker's budget."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.conditions import in_eights
from robustrl_ros.report.html import write_html
from robustrl_ros.report.table import console, new_table
from robustrl_ros.report.wording import Json

_ONLY_ON_PAGE = ("median_return", "worst_percentile", "termination_rate", "safety_violations")
_METHOD = (
    "95% intervals over the episodes of one checkpoint, so they leave out training variance. An attack is paired with "
    "the same defense under no attack, and a defense with no defense. Normalised figures put random actions at 0 and "
    "the clean policy at 1. An attack shows how much harm is possible, never that no more is."
)


def _shown(estimate: Json, unit: str = "", sign: str = "", skewed: bool = True) -> str:
    if estimate["mean"] is None:
        return "n/a"
    return wording.ends(estimate) if skewed and not unit else wording.interval(estimate, unit, sign)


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


def _first_words(manifest: Json, summary: Json) -> list[str]:
    nominal = summary["conditions"].get("nominal")
    return wording.first_words(manifest, {manifest["policy"]["name"]: nominal} if nominal else {})


def print_curves(manifest: Json, summary: Json) -> None:
    screen = console()
    for line in _first_words(manifest, summary):
        screen.print(f"\n{line}", style="bold yellow", soft_wrap=True)
    screen.print(f"\n{_title(manifest)}: {len(manifest['seeds'])} episodes a condition, 95% intervals\n")
    for listing in listings(summary, whole=False):
        table = new_table(*listing.headings, left=listing.left)
        for row in listing.rows:
            table.add_row(*row)
        screen.print(table, "")
    for note in summary["notes"]:
        screen.print(note, style="yellow", soft_wrap=True)


def curves_page(manifest: Json, summary: Json) -> Page:
    conditions, page = summary["conditions"], Page(f"{_title(manifest)}, under attack")
    returns = {name: own["metrics"]["mean_return"] for name, own in conditions.items()}
    if attacked := [name for name, own in conditions.items() if own["epsilon"]]:
        worst = min(attacked, key=lambda name: returns[name]["mean"])
        clean, left, floor = (wording.figure(returns[name]) for name in ("nominal", worst, "random_actions"))
        page.verdict = [f"The return falls from {clean} to {left} at worst, under {worst}. Random actions get {floor}."]
    page.verdict += [f"{len(manifest['seeds'])} simulated episodes a condition, on the same seeds."]
    page.first, page.remarks = _first_words(manifest, summary), [*summary["notes"], *wording.assumed(manifest), _METHOD]
    lines, areas = defaultdict[str, dict[str, plots.Line]](dict), defaultdict[str, dict[str, Json]](dict)
    for curve in summary["curves"]:
        own = [conditions[name] for name in curve["conditions"]]
        lines[curve["defense"]][curve["attack"]] = [(each["epsilon"], each) for each in own]
        areas[curve["attack"]][curve["defense"]] = curve["metrics"]["normalised_area"]
    metrics = {"mean_return": ("return", 1.0), "success_rate": ("success (%)", 100.0)}
    means = [own["mean"] for own in returns.values()]
    span = (min(means), max(means)) if means else None
    drawn = [
        plots.curves("no defense" if defense == "none" else defense, "", part, metrics, legend=True, span=span)
        for defense, attacks in lines.items()
        for part in in_eights(attacks)
    ]
    rows = [[attack, *(_shown(own[name]) if name in own else "" for name in lines)] for attack, own in areas.items()]
    shades = [[own.get(name, {}).get("mean") for name in lines] for own in areas.values()]
    page.add(Gallery("Return against the budget", drawn))
    page.add(Listing("Attack by defense", ["attack", *lines], rows, 1, "The normalised area.", shades))
    page.add(*listings(summary, whole=True))
    return page


def write_curves_page(path: Path, manifest: Json, summary: Json) -> None:
    page, settings = curves_page(manifest, summary), {key: manifest[key] for key in ("eval", "defenses", "attacks")}
    write_html(path, "study.html.j2", manifest, summary, settings, page=page, blocks=page.blocks)
