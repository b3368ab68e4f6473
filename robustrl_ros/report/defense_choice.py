"""What an `eval` of defenses leads with: which one to deploy, or that none helps."""

from __future__ import annotations

from collections.abc import Iterator

from robustrl_ros.metrics.intervals import side_of_zero
from robustrl_ros.report.blocks import Bold, Listing
from robustrl_ros.report.wording import Json, count, figure
from robustrl_ros.results.summary import Summary

_UNDECIDED = {
    "no attack": "No attack ran, so these results give what the defenses cost, and not whether they help.",
    "no baseline": "No attack ran without a defense, so whether a defense helps is not known: add `none` to --defense.",
}
_SIMULTANEOUS = (
    "Each row meets its own strongest attack within the budget. The gains' 95% intervals allow for choosing among the "
    "defenses and the attacks. A defense helps where its whole interval is above zero."
)


def milliseconds(seconds: float | None, decimals: int) -> str:
    return "n/a" if seconds is None else f"{1e3 * seconds:.{decimals}f}"


def _attack(summary: Summary, condition: str) -> str:
    own = summary.conditions[condition]
    return f"{own.attack} at {own.epsilon:g}"


def _deploy(summary: Summary, name: str) -> Iterator[str]:
    found = summary.recommendation
    own = found["defenses"][name]
    yield (
        f"Deploy {name}: under the strongest attack within a budget of {found['budget']:g}, it gains "
        f"{figure(own['gain'], '', '+')} in return over no defense."
    )
    success = summary.conditions[summary.defenses[name]["condition"]].change.get("success_rate")
    lost = f", and success by {figure(success, 'ratio', '+')} points" if success and side_of_zero(success) < 0 else ""
    lag = "could not be measured" if own["lag"] is None else f"is {milliseconds(own['lag'], 1)} ms"
    compute = "" if own["compute"] is None else f", and it computes for {milliseconds(own['compute'], 3)} ms a step"
    cost = figure(own["nominal_cost"], "", "+")
    yield f"With no attack it changes the return by {cost}{lost}. Its lag {lag}{compute}."
    if found["as_good"]:
        yield f"It is not shown to beat {' or '.join(found['as_good'])}, which also helps, so weigh their costs."


def _deploy_none(found: Json) -> Iterator[str]:
    name, own = next(iter(found["defenses"].items()))
    lead = "No defense helps" if found["verdict"] == "none helps" else "No defense is shown to help"
    yield (
        f"{lead} under the strongest attack within a budget of {found['budget']:g}. The best, {name}, changes the "
        f"return by {figure(own['gain'], '', '+')} against no defense, over {count(own['gain']['n'], 'episode')}."
    )
    if smaller := next((each for each in reversed(found["smaller_budgets"]) if each["deploy"]), None):
        gain = figure(smaller["defenses"][smaller["deploy"]]["gain"], "", "+")
        yield f"Within the smaller budget of {smaller['budget']:g}, {smaller['deploy']} helps: it gains {gain}."


def recommendation_lines(summary: Summary) -> list[str]:
    if not (found := summary.recommendation):
        return []
    if found["verdict"] in _UNDECIDED:
        return [_UNDECIDED[found["verdict"]]]
    return list(_deploy(summary, found["deploy"]) if found["deploy"] else _deploy_none(found))


def _gain(own: Json) -> str:
    return (Bold if side_of_zero(own["gain"]) else str)(figure(own["gain"], "", "+"))


def _under_strongest(summary: Summary, condition: str) -> list[str]:
    return [_attack(summary, condition), figure(summary.conditions[condition].metrics["mean_return"])]


def recommendation_listings(summary: Summary) -> list[Listing]:
    if "defenses" not in (found := summary.recommendation):
        return []
    rows = [
        [
            name, *_under_strongest(summary, own["strongest"]), _gain(own), figure(own["nominal_cost"], "", "+"),
            milliseconds(own["lag"], 1), milliseconds(own["compute"], 3),
        ]
        for name, own in found["defenses"].items()
    ]  # fmt: skip
    rows.append(["none", *_under_strongest(summary, found["strongest_undefended"]), *[""] * 4])
    headings = ["defense", "strongest attack", "return under it", "gain over no defense"]
    costs = ["change with no attack", "lag (ms)", "compute a step (ms)"]
    smaller = [
        [f"{each['budget']:g}", name, *_under_strongest(summary, own["strongest"]), _gain(own)]
        for each in found["smaller_budgets"]
        for name, own in each["defenses"].items()
    ]
    return [
        Listing("Which defense to deploy", [*headings, *costs], rows, 2, _SIMULTANEOUS, headline=True),
        Listing("Within smaller budgets", ["budget", *headings], smaller, 3, "These allow for choosing a budget too."),
    ]
