"""The reports of `robustrl margins`, `search` and `preflight`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from robustrl_ros.core.units import in_signal_units, readable, show
from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.causes import in_words
from robustrl_ros.report.conditions import cost_gallery, dose_listing
from robustrl_ros.report.wording import Json, figure
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import ConditionSummary, Margin, Summary

_ONE_CHECKPOINT = "These are figures of one checkpoint in simulation, and leave out training variance."
_ADAPTIVE = "How many episodes a severity got depended on their outcomes, so these are counts, and estimate nothing."
VERBS = {"success_rate": "succeed", "upright": "stay up"}


def _counts(summary: Summary) -> Listing:
    rates = [name for name in VERBS if name in summary.units]
    rows = [
        [name, str(own.episodes)]
        + [f"{(rate['mean'] or 0) * rate['n']:.0f}" if (rate := own.metrics[each])["n"] else "" for each in rates]
        for name, own in summary.conditions.items()
    ]
    return Listing("Conditions", ["condition", "episodes", *(VERBS[name] for name in rates)], rows, note=_ADAPTIVE)


def _title(manifest: Manifest, what: str) -> str:
    return f"{what} of {manifest.policy.name} on {manifest.shown_task}"


def severity_of(own: Margin, severity: float | None, missing: str = "") -> str:
    return missing if severity is None else readable(severity, own.unit)


def margin_in_words(name: str, own: Margin) -> str:
    holds, fails, end = (severity_of(own, severity) for severity in (own.holds, own.fails, own.end))
    if own.fails == own.neutral:
        return f"{name}: it fails even without this shift."
    held = f"holds to {holds}" if holds else "not shown to hold at any severity"
    return f"{name}: {held}, and fails at {fails}." if fails else f"{name}: {held}. The limit was not reached by {end}."


def estimate_in_words(name: str, own: Margin) -> str:
    if own.fails is None:
        return f"{name} (estimate): no failure was seen up to {severity_of(own, own.end)}."
    if own.holds is None:
        return f"{name} (estimate): an episode failed even without this shift."
    return f"{name} (estimate): the first failure was seen at {severity_of(own, own.fails)}."


def cause_at_limit(summary: Summary, name: str, own: Margin) -> str:
    """The commonest where it fails, unless that is unknown."""
    there = (x for x in summary.conditions.values() if x.shift == name and x.severity == own.fails)
    cause = next((cause for condition in there for cause in condition.causes), "")
    return "" if cause == "unknown" else cause


def _undecided(summary: Summary, name: str, own: Margin) -> list[str]:
    """Where no shift was shown to hold, since that reads as if the least one failed."""
    tried = [each for each in summary.conditions.values() if each.shift == name and each.severity != own.neutral]
    mildest = min(tried, key=lambda each: abs((each.severity or 0) - own.neutral), default=None)
    if own.holds != own.neutral or not mildest:
        return []
    closer = f"To look closer, give --axis {name} a smaller END."
    if mildest.severity == own.fails:
        return [f"{name}: its margin is less than one grid step. {closer}"]
    rate = mildest.metrics[summary.metric]
    count = f"{(rate['mean'] or 0) * rate['n']:.0f} of {rate['n']} episodes {VERBS[summary.metric]}"
    return [f"{name}: the mildest step, {severity_of(own, mildest.severity)}, is undecided: {count}. {closer}"]


def axis_scales(manifest: Manifest, axis: str) -> Json:
    """Where the axis varies an attack's budget: the scales of its signals. An axis's shift is a condition's last."""
    cell = next((cell for cell in manifest.cells.values() if cell.shift == axis and cell.doses), None)
    return cell.scales.get(list(cell.doses)[-1], {}) if cell else {}


def budget_lines(axis: str, budgets: Iterable[float | None], scales: Json) -> list[str]:
    return [
        f"{axis}: a budget of {budget:.4g} is up to {in_signal_units(budget, scales)}."
        for budget in dict.fromkeys(budgets)
        if budget and scales
    ]


def _budgets(manifest: Manifest, name: str, own: Margin) -> list[str]:
    return budget_lines(name, [own.holds, own.fails or own.end], axis_scales(manifest, name))


def _by_axis(summary: Summary) -> dict[str, list[ConditionSummary]]:
    groups = defaultdict[str, list[ConditionSummary]](list)
    for condition in summary.conditions.values():
        groups[condition.shift or "others"].append(condition)
    return groups


def _curves(summary: Summary, margins: dict[str, Margin], legend: str) -> Gallery:
    groups = _by_axis(summary)
    drawn = [
        plots.margin(name, own, [(each.severity or 0.0, each) for each in groups[name]], summary.target, summary.metric)
        for name, own in margins.items()
        if name in groups
    ]
    return Gallery("Degradation", drawn, f"{legend} A larger dot has more episodes.")


def _episodes(manifest: Manifest) -> str:
    duration = manifest.subjects[0].scenario.get("task_options", {}).get("duration") if manifest.subjects else None
    return f"episodes of {show(duration, 's')}" if isinstance(duration, int | float) else "episodes"


def _unfinished(manifest: Manifest, found: dict[str, Margin]) -> list[str]:
    left = [name for name in manifest.definition.get("axes", ()) if name not in found]
    return [f"Not finished: {', '.join(left)}. The same command with this --out goes on."] if left else []


def _add_margins(page: Page, manifest: Manifest, summary: Summary, headline: bool = False) -> None:
    margins, groups = summary.margins, _by_axis(summary)
    rows = [
        [
            name,
            severity_of(own, own.holds, "not shown"),
            severity_of(own, own.fails, "not reached"),
            severity_of(own, own.end),
            str(own.places),
            f"{own.episodes:,}",
        ]
        for name, own in margins.items()
    ]
    note = (
        f"Over {summary.target:.0%} of episodes are shown to {VERBS[summary.metric]} where it holds, with no "
        f"milder failure found, and fewer where it fails, at {100 * summary.confidence:g}% confidence for each "
        "axis. The limit lies between the two."
    )
    headings = ["axis", "holds", "fails", "grid ends at", "grid points", "episodes"]
    legend = "It holds in the green part, and fails at the red line. The dashes are the target."
    page.add(Listing("Margins", headings, rows, note=note, headline=headline), _curves(summary, margins, legend))
    page.add(cost_gallery(groups), _counts(summary), dose_listing(manifest, summary))
    page.remarks.append(_ONE_CHECKPOINT)


def _estimates_page(manifest: Manifest, summary: Summary) -> Page:
    estimates, groups = summary.first_estimates, _by_axis(summary)
    page = Page(_title(manifest, "A first estimate of the margins"))
    page.verdict = [
        f"This is only an estimate, from a few {_episodes(manifest)} that each had to {VERBS[summary.metric]}. "
        "The true margins are often smaller. Run it without --quick to measure them.",
        *_unfinished(manifest, estimates),
    ]
    for name, own in estimates.items():
        page.verdict += [estimate_in_words(name, own), *_budgets(manifest, name, own)]
    rows = [
        [name, *(severity_of(own, x, "none") for x in (own.holds, own.fails, own.end)), str(own.episodes)]
        for name, own in estimates.items()
    ]
    headings = ["axis", "no failure to", "first failure", "grid ends at", "episodes"]
    marked = {name: own.model_copy(update={"holds": None}) for name, own in estimates.items()}
    legend = "The red line is the first failure."
    page.add(Listing("Estimates", headings, rows, headline=True), _curves(summary, marked, legend))
    page.add(cost_gallery(groups), _counts(summary), dose_listing(manifest, summary))
    page.remarks.append(_ONE_CHECKPOINT)
    return page


def margins_page(manifest: Manifest, summary: Summary) -> Page:
    if manifest.quick:
        return _estimates_page(manifest, summary)
    margins = summary.margins
    reached = sum(own.fails is not None for own in margins.values())
    page = Page(_title(manifest, "Margins"))
    for name, own in margins.items():
        cause = cause_at_limit(summary, name, own)
        page.verdict += [
            margin_in_words(name, own) + f" There, most often {in_words(cause)}." * bool(cause),
            *_undecided(summary, name, own),
            *_budgets(manifest, name, own),
        ]
    page.verdict += _unfinished(manifest, margins)
    if len(margins) > 1:
        page.verdict.insert(0, f"A limit was found in {reached} of {len(margins)} directions.")
    share = f"over {summary.target:.0%} of {_episodes(manifest)}"
    page.verdict.append(
        f"To hold is to {VERBS[summary.metric]} in {share}, at {100 * summary.confidence:g}% confidence."
    )
    _add_margins(page, manifest, summary, headline=True)
    return page


def _components(values: Json, summary: Summary) -> str:
    return ", ".join(f"{name} {readable(value, summary.margins[name].unit)}" for name, value in values.items())


def search_page(manifest: Manifest, summary: Summary) -> Page:
    page, found = Page(_title(manifest, "The mildest failure")), summary.found
    page.verdict = ["No failure was confirmed inside the envelope. That does not show that there is none."]
    if found:
        components = found.components
        page.verdict = [
            f"It fails under {_components({name: own.value for name, own in components.items()}, summary)}.",
            f"Its largest component is {found.mildness:.0%} of its own margin. {found.failures} of "
            f"{found.episodes} fresh episodes failed, which shows that under {summary.target:.0%} "
            f"{VERBS[summary.metric]}, at "
            f"{100 * summary.confidence:g}% confidence.",
            "failure.yaml runs it again, and randomisation.yaml has ranges to train on.",
        ]
        for name, part in components.items():
            page.verdict += budget_lines(name, [part.value], axis_scales(manifest, name))
        rows = [
            [
                name,
                readable(own.value, own.unit),
                severity_of(margin := summary.margins[name], margin.holds),
                f"{100 * own.share:.0f}",
            ]
            for name, own in components.items()
        ]
        headings = ["component", "severity", "its own margin", "share of that (%)"]
        page.add(Listing("The failure", headings, rows, headline=True))
    page.verdict[1:1] = [
        f"{name} fails by itself at {readable(own.fails, own.unit)}. It was not searched, since none of it was shown "
        "to be safe; more --steps may find its margin."
        for name, own in summary.margins.items()
        if name in manifest.definition["envelope"] and own.fails is not None
        if own.holds in (None, own.neutral)
    ]
    shown = (summary.metric, "return", "cost")
    rows = [
        [name, _components(own.point, summary) or "none", f"{100 * (own.severity or 0):.0f}", str(own.episodes)]
        + [figure(own.metrics[metric], summary.units[metric]) for metric in shown]
        for name, own in summary.conditions.items()
        if own.point is not None
    ]
    _add_margins(page, manifest, summary)
    headings = ["condition", "components", "mildness (%)", "episodes", wording.heading(shown[0], "ratio"), *shown[1:]]
    page.add(Listing("What was tried", headings, rows, 2))
    return page


def preflight_page(manifest: Manifest, summary: Summary) -> Page:
    checks, name = summary.checks, manifest.policy.name
    unmet = [wording.check(each) for each in checks if not each.met]
    page = Page(_title(manifest, "Preflight"), good=summary.ready)
    page.verdict = [f"NOT READY: {name} fails {len(unmet)} of {len(checks)} checks.", *wording.some(unmet, 8)]
    if summary.ready:
        up_to = "" if summary.latency else f" up to a latency of {show(summary.ready_up_to or 0, 's')}"
        passes = f"{name} passes all {len(checks)} checks in simulation"
        page.verdict = [f"READY{up_to}: {passes}. Start on a tether all the same."]
    elif all(each.met or each.outcome == "not shown" for each in checks):
        page.verdict[0] = f"NOT SHOWN: {name} fails no check, but on too few episodes."
    rows = [
        [each.name, "pass" if each.met else (each.outcome or "fail").upper(), each.found, each.limit] for each in checks
    ]
    note = "Each figure is of the worst episode."
    page.add(Listing("Checks", ["check", "", "found", "limit"], rows, 4, note, headline=True))
    _add_margins(page, manifest, summary)
    return page
