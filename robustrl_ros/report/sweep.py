"""The report of `robustrl sweep`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.conditions import (
    ONE_CHECKPOINT,
    condition_listing,
    cost_gallery,
    dose_listing,
    from_clean,
    in_eights,
    outcomes,
    required,
)
from robustrl_ros.report.retention import retention_listings
from robustrl_ros.report.wording import Json, figure, heading
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import ConditionSummary, Summary

MAX_PLOTS = 24
_KEPT = "The share of its nominal score that it keeps, in %, over the shift's severities."


def _who(entry: Json) -> str:
    return str(entry["policy"] if entry["defense"] == "none" else f"{entry['policy']} + {entry['defense']}")


def _mean(estimate: Json | None, missing: float) -> float:
    return estimate["mean"] if estimate else missing


def sweep_page(manifest: Manifest, summary: Summary) -> Page:
    page = Page(f"{manifest.name}: {wording.count(len(summary.conditions), 'condition')}")
    page.verdict = [*_required(page, summary), *_findings(summary)] or ["No shifted condition has finished."]
    single = any(len(own["checkpoints"]) == 1 for own in manifest.policies.values())
    page.remarks += [manifest.description] * bool(manifest.description)
    page.remarks.append(ONE_CHECKPOINT if single else "Intervals are at 95 %, over training seeds.")
    notes = ((name, note) for name, cell in manifest.cells.items() for note in cell.notes)
    page.remarks += [f"{name}: {note}" for name, note in notes if note.startswith("warning")]
    page.add(*retention_listings(manifest, summary, _who))
    page.add(_scores(summary), _gains(summary), _breaks(manifest, summary), _curves(manifest, summary))
    page.add(*_maps(manifest, summary), _compounds(summary), _quartiles(summary))
    groups = defaultdict[str, list[ConditionSummary]](list)
    for own in summary.conditions.values():
        groups[_who(vars(own))].append(own)
    page.add(cost_gallery(groups), _requirements(summary), *_choices(manifest, summary))
    page.add(condition_listing(summary), dose_listing(manifest, summary))
    return page


def _required(page: Page, summary: Summary) -> list[str]:
    if not summary.require:
        return []
    unmet = [line for met, line in required(summary) if not met]
    page.good, total = not unmet, wording.count(len(summary.require), "requirement")
    said = "NOT SHOWN" if all(v.met or v.outcome == "not shown" for v in summary.require) else "NOT MET"
    return [f"{said}: {len(unmet)} of {total}." if unmet else f"Met: {total}.", *wording.some(unmet, 4)]


def _findings(summary: Summary) -> Iterator[str]:
    scored = sorted((own for own in summary.contenders if own["score"]), key=lambda own: -own["score"]["mean"])
    if len(scored) == 1:
        score, nominal = (figure(scored[0][key]) for key in ("score", "nominal_score"))
        yield f"{_who(scored[0])} scores {score} under shift, and {nominal} without."
    elif scored and len({json.dumps(ends) for ends in summary.score_ranges.values()}) == 1:
        best, worst = (f"{_who(own)}, at {figure(own['score'])}" for own in (scored[0], scored[-1]))
        yield f"The highest score under shift is that of {best}, and the lowest that of {worst}."
        if (low := scored[0]["score"]["low"]) is None or low <= (scored[-1]["score"]["high"] or low):
            yield "Their intervals overlap: read the paired gains before ranking them."
    shifted = {name: own for name, own in summary.conditions.items() if own.shift and from_clean(own)}
    if shifted:
        name = min(shifted, key=lambda name: from_clean(shifted[name])["return"]["mean"] or 0)
        change, success = from_clean(shifted[name])["return"], shifted[name].metrics["success_rate"]
        lead = "The largest loss is" if (change["mean"] or 0) < 0 else "No shift lowers the mean return. It is lowest"
        succeeding = f", with {figure(success, 'ratio')} % success" * bool(success["n"])
        yield f"{lead} under {name}: a change in return of {figure(change, '', '+')}{succeeding}."
        broken = sum(bool(curve["breaks"]) for curve in summary.curves)
        if broken or any(own.metrics["success_rate"]["mean"] != 0 for own in summary.conditions.values()):
            yield f"It is shown to break on {broken} of {wording.count(len(summary.curves), 'ladder')} of severities."


def _scores(summary: Summary) -> Listing:
    units, metrics = summary.units, outcomes(summary.units)
    rows = [
        [_who(own), str(own["checkpoints"]), figure(own["nominal_score"]), figure(own["score"])]
        + [figure(own["shifted"].get(metric), units[metric]) for metric in metrics]
        for own in summary.contenders
    ]
    rows += [
        [f"{name}, over its tasks", "", "", figure(score), *[""] * len(metrics)]
        for name, score in summary.methods.items()
    ]
    ranges = dict.fromkeys(
        f"{e['low']:.5g} and {e['high']:.5g} ({e['from']})" for e in summary.score_ranges.values() if e
    )
    note = f"Scores of 0 and 100 are returns of {'; '.join(wording.some(list(ranges), 3))}. " * bool(ranges)
    note += "From the score on, each is under shift alone: a mean over severities, then shifts, then sources."
    headings = ["policy", "training seeds", "nominal score", "score", *(heading(m, units[m]) for m in metrics)]
    return Listing("Scores", headings, rows, note=note, headline=True)


def _gains(summary: Summary) -> Listing:
    rows = [
        [_who(own), over, figure(gain["score"], "", "+"), figure(gain["probability_of_improvement"], "ratio")]
        for own in summary.contenders
        for over, gain in ((own["base"], own["gain_over_base"]), ("no defense", own["gain_over_undefended"]))
        if gain
    ]
    headings = ["policy", "against", "paired gain in score", "probability of improvement (%)"]
    note = "Over the shifted conditions alone."
    if any(own["checkpoints"] > 1 for own in summary.contenders):
        note += " With few training seeds the probability's interval is too narrow, so go by the gain's."
    return Listing("Gains", headings, rows, 2, note, headline=True)


def _breaks(manifest: Manifest, summary: Summary) -> Listing:
    why = {
        "success": f"success is below {manifest.definition['target']:.0%}",
        "upright": f"it stays up in under {manifest.definition['target']:.0%}",
        "score": "it keeps under half its score",
    }
    rows = [
        [_who(own), own["shift"], "its one severity" if at["at"] == "all" else at["at"], why[at["by"]]]
        for own in summary.curves
        if (at := own["breaks"])
    ]
    note = "The mildest severity at which the whole interval shows it. The margins command finds the limit."
    return Listing("Where each breaks", ["policy", "shift", "breaks at", "because"], rows, 4, note, headline=True)


def _curves(manifest: Manifest, summary: Summary) -> Gallery:
    conditions, by_policy = summary.conditions, len(summary.contenders) > len(manifest.policies) > 1
    panels = defaultdict[tuple[str, str, str], dict[str, plots.Line]](dict)
    for curve in sorted(
        summary.curves, key=lambda curve: len(summary.curves) > 8 * MAX_PLOTS and _mean(curve["kept"], 1)
    ):
        family = manifest.policies[curve["policy"]]["families"][curve["shift"]]
        twin, *rungs = (conditions[name] for name in curve["conditions"])
        line = [(own.severity or 0.0, own) for own in rungs] + [(family["neutral"], twin)] * (
            family["neutral"] is not None
        )
        title = f"{curve['shift']}: {curve['policy']}" if by_policy else curve["shift"]
        name = curve["defense"] if by_policy or len(manifest.policies) == 1 else _who(curve)
        panels[title, family["unit"], manifest.policies[curve["policy"]]["task"]][name] = sorted(
            line, key=lambda point: point[0]
        )
    metrics = {"return": ("return", 1.0), "success_rate": ("success (%)", 100.0), "upright": ("upright (%)", 100.0)}
    drawn = []
    returns = defaultdict[str, list[float]](list)
    for own in conditions.values():
        returns[manifest.policies[own.policy]["task"]].append(own.metrics["return"]["mean"] or 0)
    spans = {task: (min(0, *means), max(means)) for task, means in returns.items()}
    for (title, unit, task), lines in panels.items():
        for part in in_eights(lines):
            labels = [own.rung or "nominal" for _, own in next(iter(part.values()))]
            ticks = labels if labels[-1] in ("L1", "L2", "L3", "all") else ()
            drawn.append(plots.curves(title, unit, part, metrics, ticks, span=spans[task]))
    note = f"{MAX_PLOTS} of {len(drawn)} plots; the maps and tables below have all. " * (len(drawn) > MAX_PLOTS)
    return Gallery("Degradation", drawn[:MAX_PLOTS], note + "Bands are 95 % intervals.")


def _map(
    title: str,
    note: str,
    labels: list[str],
    cells: dict[tuple[str, ...], dict[str, Json | None]],
    shown: Callable[[Json | None], str],
) -> Listing:
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows = [[*key, *(shown(row.get(column)) for column in columns)] for key, row in cells.items()]
    shades = [[(own := row.get(column)) and own["mean"] for column in columns] for row in cells.values()]
    return Listing(title, [*labels, *columns], rows, len(labels), note, shades)  # type: ignore[arg-type]


def _maps(manifest: Manifest, summary: Summary) -> Iterator[Listing]:
    kept, defended, areas = (defaultdict[tuple[str, ...], dict[str, Json | None]](dict) for _ in range(3))
    for curve in summary.curves:
        policy, shift, defense = curve["policy"], curve["shift"], curve["defense"]
        if defense == "none":
            kept[(shift,)][policy] = curve["kept"]
        defended[policy, shift][defense] = curve["kept_of_undefended"]
        if any(label.endswith("adversarial") for label in manifest.cells[curve["conditions"][-1]].doses):
            areas[policy, shift][defense] = curve["area_ratio"]
    yield _map("Shift by policy", _KEPT, ["shift"], kept, lambda own: figure(own, "ratio"))
    if any(own["defense"] != "none" for own in summary.contenders):
        note = "The share of the undefended nominal score that is kept, in %, so a defense's own cost counts."
        yield _map("Shift by defense", note, ["policy", "shift"], defended, lambda own: figure(own, "ratio"))
    note = "RoAd-RL's normalised area: that under the curve of returns, over that under the clean return."
    yield _map("Attack by defense", note, ["policy", "attack"], areas, figure)


def _compounds(summary: Summary) -> Listing:
    keys = ("kept", "product_of_parts", "worst_part")
    rows = [
        [
            _who(own),
            f"{own['shift']} {own['rung']}".removesuffix(" all"),
            *(figure(own[key], "ratio") for key in keys),
            figure(own["difference"], "ratio", "+"),
        ]
        for own in summary.compounds
    ]
    headings = [
        "policy",
        "shift",
        "kept (%)",
        "product of its parts (%)",
        "its worst part (%)",
        "kept less the product",
    ]
    note = "Below zero, the parts make each other worse."
    if any(own["defense"] != "none" for own in summary.compounds):
        headings[2] = "kept of its own nominal (%)"
        note += " A defense's own cost is left out here, so this does not rank defenses."
    return Listing("Compound shifts", headings, rows, 2, note, headline=True)


def _quartiles(summary: Summary) -> Listing:
    scored = [own for own in summary.contenders if own["score"]]
    sources = list(dict.fromkeys(source for own in scored for source in own["sources"]))
    rows = [
        [
            _who(own),
            *map(figure, own["quartiles"].values()),
            *(figure(own["sources"].get(source)) for source in sources),
            figure(own["interquartile_mean"]),
            wording.number(own["cvar"], ""),
        ]
        for own in scored
    ]
    note = "Quartiles rank each shift's severities by their distance from nominal. CVaR is the mean of the worst tenth."
    return Listing(
        "Score by quartile and source",
        ["policy", "Q1", "Q2", "Q3", "Q4", *sources, "interquartile mean", "CVaR"],
        rows,
        note=note,
    )


def _requirements(summary: Summary) -> Listing:
    lines = zip(summary.require, wording.verdicts(summary), strict=True)
    return Listing("Requirements", ["condition", "verdict"], [[own.condition, line] for own, (_, line) in lines], 2)


def _choices(manifest: Manifest, summary: Summary) -> Iterator[Listing]:
    policies = manifest.policies.items()
    rows = [
        [
            name,
            defense,
            json.dumps([{k: x for k, x in each.items() if k != "name"} for each in stack])[1:-1],
            "chosen" * (trial == own["best"]),
            wording.number(mean, ""),
        ]
        for name, policy in policies
        for defense, own in sorted(policy["tuning"].items())
        for trial, (stack, mean) in enumerate(zip(own["settings"], own["returns"], strict=True))
    ]
    note = "On separate seeds, nominal and at each shift's middle severity. A defense not listed was not tuned."
    yield Listing("Tuning", ["policy", "defense", "setting", "", "mean return"], rows, 4, note)
    rows = [[name, note] for name, cell in manifest.cells.items() for note in cell.notes if note.startswith("worst")]
    yield Listing("The strongest attacks", ["condition", "choice"], rows, 2)
    rows = [[name, seed, *own] for name, policy in policies for seed, own in policy["checkpoints"].items()]
    note = f"The declared rule is {manifest.definition['checkpoint']}."
    yield Listing("Checkpoints", ["policy", "training seed", "checkpoint", "taken as"], rows, 4, note)
