"""The report of `robustrl compare`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.margin_comparison import margin_comparison_page
from robustrl_ros.report.sweep import sweep_page
from robustrl_ros.report.wording import figure, heading
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import Check, Summary

MAX_DRAWN = 30  # conditions
_UNITS = {"return": "", "success_rate": "ratio", "upright": "ratio", "cost": "", "within_budget": "ratio"}
_VERDICTS = {
    "better": "B is better than A.",
    "worse": "B is worse than A.",
    "mixed": "B's {by} is not shown to be lower than A's, but it is worse in {worse}.",
    "no clear difference": "These episodes show no clear difference in {by}, which does not show that there is none.",
}


def _criterion(check: Check) -> Iterator[str]:
    said = "Met" if check.met else (check.outcome or "not met").upper()
    yield f"{said}: --require {check.limit}. {wording.sentence(check.reason)}".strip()
    for claim in check.claims:
        unit = _UNITS[claim.metric]
        least = f"{wording.number(claim.threshold, unit, '+')} or more" if claim.threshold else "above 0"
        missed = claim.outcome == "not met" and claim.bound is None
        found = "Each seed, over its conditions, misses that." if missed else wording.evidence(claim, unit, "+")
        yield f"The change in {heading(claim.metric, unit)} must be {least}. {found}"


def comparison_page(manifest: Manifest, summary: Summary) -> Page:
    if summary.comparison.get("by") == "margins":
        return margin_comparison_page(summary)
    page = sweep_page(manifest, summary) if manifest.cells else Page("compare")
    if not (found := summary.comparison):
        return page
    overall, conditions, by = found["overall"], found["conditions"], found["by"]
    worse, named = " and ".join(found["worse_in"]).replace("_", " "), heading(by, _UNITS[by])
    rest, required = page.blocks, page.verdict[:1] * bool(summary.require)
    page.title, page.blocks = f"B, {found['b']}, against A, {found['a']}", []
    page.verdict = [
        _VERDICTS[found["verdict"]].format(by=named, worse=worse),
        f"Its {named} differs by {figure(overall[by]['change'], _UNITS[by], '+')}, over "
        f"{wording.count(len(conditions), 'condition')} of {wording.count(found['episodes'], 'paired episode')}.",
        *(line for each in summary.checks for line in _criterion(each)),
        *required,
    ]
    page.good = summary.exit_status == 0 if summary.checks or summary.require else None
    if found["checkpoints"] == 1:
        page.remarks = [
            "This compares two checkpoints, not two methods: its 95 % intervals leave out training variance."
        ]
    rows = [
        [
            heading(metric, _UNITS[metric]),
            *(figure(own[side], _UNITS[metric]) for side in "ab"),
            figure(own["change"], _UNITS[metric], "+"),
        ]
        for metric, own in overall.items()
    ]
    if by == "return":
        rows.append(["interquartile mean of returns", *map(figure, found["interquartile_mean"]), ""])
        rows.append(["CVaR of returns", *(wording.number(value, "") for value in found["cvar"]), ""])
    rows.append(["probability of improvement (%)", "", "", figure(found["probability_of_improvement"], "ratio")])
    page.add(Listing("Over all conditions, nominal included", ["", "A", "B", "paired change"], rows, headline=True))
    largest = sorted(conditions, key=lambda name: -abs(conditions[name][by]["change"]["mean"]))[:MAX_DRAWN]
    drawn = [
        plots.changes(
            f"change in {heading(metric, _UNITS[metric])}",
            {name: own[metric]["change"] for name, own in conditions.items() if name in largest},
            100 if _UNITS[metric] else 1,
        )
        for metric in overall
    ]
    page.add(Gallery("B less A", drawn, f"The {MAX_DRAWN} largest changes." * (len(conditions) > MAX_DRAWN)))
    rows = [
        [
            name,
            *(figure(own[by][side], _UNITS[by]) for side in "ab"),
            *(figure(own[m]["change"], _UNITS[m], "+") for m in overall),
        ]
        for name, own in conditions.items()
    ]
    headings = ["condition", f"A's {named}", f"B's {named}", *(f"change in {heading(m, _UNITS[m])}" for m in overall)]
    note = "Of twenty intervals, one leaves out zero by chance."
    page.add(Listing("By condition", headings, rows, note=note, headline=True))
    page.blocks += [dataclasses.replace(b, headline=False) if isinstance(b, Listing) else b for b in rest]
    return page
