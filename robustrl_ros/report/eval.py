"""The report of `robustrl eval`: return against an attacker's budget."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from robustrl_ros.core.units import in_signal_units
from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.conditions import from_clean, in_eights, required
from robustrl_ros.report.defense_choice import milliseconds, recommendation_lines, recommendation_listings
from robustrl_ros.report.wording import Json, figure
from robustrl_ros.results.defense_choice import total_latency
from robustrl_ros.results.manifest import NONE, Manifest
from robustrl_ros.results.summary import Summary

_ONLY_ON_PAGE = ("median_return", "worst_percentile", "termination_rate", "safety_violations")
_METHOD = (
    "95% intervals over the episodes of one checkpoint, so they leave out training variance. A change is from nominal "
    "with no defense, and a gain is over the same attack with no defense. Normalised figures put random actions at 0 "
    "and the clean policy at 1. An attack shows how much harm is possible, never that no more is."
)
_OWN_SLOPE = (
    "The areas are shares of the return with no attack and no defense. RoAd-RL's sensitivity is each curve's own "
    "slope. A defense that ruins the policy has a flat curve, so do not rank defenses by it."
)


def _conditions(title: str, summary: Summary, names: list[str], headline: bool) -> Listing:
    gains = any(own.gain for own in summary.conditions.values())
    rows = [
        [
            name,
            f"{own.readings['dose']['mean']:.3g}" if "dose" in own.readings else "",
            figure(own.metrics["mean_return"]),
            figure(from_clean(own).get("mean_return"), "", "+") if own.change else "",
            *[figure(own.gain["mean_return"], "", "+") if own.gain else ""] * gains,
            *(figure(own.metrics.get(metric), summary.units[metric]) for metric in names),
        ]
        for name, own in summary.conditions.items()
    ]
    headings = [
        "condition",
        "dose",
        "mean return",
        "change from nominal",
        *["gain over no defense"] * gains,
        *(wording.heading(m, summary.units[m]) for m in names),
    ]
    return Listing(title, headings, rows, headline=headline)


def _listings(summary: Summary, columns: Collection[str]) -> list[Listing]:
    conditions, units = summary.conditions, summary.units
    names = [
        m for m in units if m not in (*columns, "mean_return") and any(m in x.metrics for x in conditions.values())
    ]
    found = [
        _conditions("Conditions", summary, [name for name in names if name not in _ONLY_ON_PAGE], True),
        _conditions("More metrics", summary, [name for name in names if name in _ONLY_ON_PAGE], False),
    ]
    if curves := summary.curves:
        names = list(curves[0]["metrics"])
        rows = [[c["attack"], c["defense"], *(figure(c["metrics"].get(m), units[m]) for m in names)] for c in curves]
        own_slope = {"sensitivity": "sensitivity (from its own nominal)"} if summary.defenses else {}
        headings = ["attack", "defense", *(own_slope.get(m) or wording.heading(m, units[m]) for m in names)]
        found.append(Listing("Curves", headings, rows, 2, _OWN_SLOPE * bool(own_slope), headline=True))
    if summary.defenses and "defenses" not in summary.recommendation:
        headings = ["defense", "change in return with no attack", "compute a step (ms)", "lag (ms)"]
        found.append(Listing("What the defenses cost", headings, _costs(summary), headline=True))
    rows = [
        [name, *_reading(column, estimate, bool(own.epsilon))]
        for name, own in conditions.items()
        for column, estimate in own.readings.items()
        if column != "dose"
    ]
    return [*found, Listing("What the defenses report", ["condition", "figure", "mean"], rows, 2, headline=True)]


def _costs(summary: Summary) -> list[list[str]]:
    rows = []
    for name, defense in summary.defenses.items():
        change = summary.conditions[defense["condition"]].change["mean_return"]
        rows.append([name, figure(change, "", "+")])
        for key, decimals in (("compute", 3), ("lag", 1)):
            rows[-1].append(milliseconds(total_latency(defense["latency"], key), decimals))
    return rows


def _reading(column: str, estimate: Json, attacked: bool) -> tuple[str, str]:
    if not column.startswith("alarm_rate_"):
        return column, figure(estimate)
    percent = {key: x if key == "n" or x is None else 100 * x for key, x in estimate.items()}
    return f"{'detection' if attacked else 'false-alarm'} rate (% of frames)", figure(percent)


def _budgets(manifest: Manifest) -> list[list[str]]:
    """Each in the signals' own units. Every attack at one budget has the same signals and scales."""
    scales = {cell.epsilon: own for cell in manifest.cells.values() for own in cell.scales.values()}
    return [[f"{budget:g}", in_signal_units(budget, own)] for budget, own in sorted(scales.items())]


def eval_page(manifest: Manifest, summary: Summary) -> Page:
    conditions, page = (
        summary.conditions,
        Page(f"{manifest.policy.name} on {manifest.shown_task}, under attack"),
    )
    returns: dict[str, Json] = {name: own.metrics["mean_return"] for name, own in conditions.items()}
    page.verdict = recommendation_lines(summary)
    page.leading = len(page.verdict)
    budgets = _budgets(manifest)
    page.verdict += [f"A budget of {budget} is up to {amounts}." for budget, amounts in budgets[-1:]]
    page.add(*recommendation_listings(summary))
    page.add(Listing("Budgets", ["budget", "the most that it changes a signal"], budgets, 2, headline=True))
    if attacked := [name for name, own in conditions.items() if own.epsilon]:
        undefended = [name for name in attacked if conditions[name].defense == NONE]
        worst = min(undefended or attacked, key=lambda name: returns[name]["mean"])
        clean, left, floor = (figure(returns.get(name)) for name in ("nominal", worst, "random_actions"))
        page.verdict += [
            f"The return falls from {clean} to {left} at worst, under {worst}. Random actions get {floor}."
        ]
    page.verdict += [f"{len(manifest.seeds)} simulated episodes a condition, on the same seeds."]
    page.remarks, page.requirements = [_METHOD], required(summary)
    lines, areas = defaultdict[str, dict[str, plots.Line]](dict), defaultdict[str, dict[str, Json]](dict)
    for curve in summary.curves:
        points = [conditions[name] for name in curve["conditions"]]
        lines[curve["defense"]][curve["attack"]] = [(each.epsilon, each) for each in points]
        areas[curve["attack"]][curve["defense"]] = curve["metrics"]["normalised_area"]
    metrics = {"mean_return": ("return", 1.0), "success_rate": ("success (%)", 100.0)}
    means = [own["mean"] for own in returns.values()]
    span = (min(means), max(means)) if means else None
    drawn = [
        plots.curves("no defense" if defense == "none" else defense, "", part, metrics, legend=True, span=span)
        for defense, attacks in lines.items()
        for part in in_eights(attacks)
    ]
    rows = [[attack, *(figure(own[name]) if name in own else "" for name in lines)] for attack, own in areas.items()]
    shades = [[own.get(name, {}).get("mean") for name in lines] for own in areas.values()]
    page.add(Gallery("Return against the budget", drawn))
    page.add(Listing("Attack by defense", ["attack", *lines], rows, 1, "The normalised area.", shades))
    page.add(*_listings(summary, manifest.metrics))
    return page
