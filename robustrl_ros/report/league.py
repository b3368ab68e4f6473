"""The reports of `robustrl league` and `robustrl watch`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Bold, Gallery, Listing, Page
from robustrl_ros.report.causes import in_words
from robustrl_ros.report.margins import VERBS, severity_of
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.summary import Margin, Standing, Summary

_SCORE = (
    "A score is the share of an axis's grid over which the policy holds, averaged over the axes. Its two ends come "
    "from the margins' two ends, and a place is shared unless the scores lie apart."
)


def score(each: Standing) -> str:
    return " to ".join(dict.fromkeys(f"{100 * end:.0f}" for end in (each.low, each.high)))


def bracket(own: Margin | None) -> str:
    if own is None:
        return ""
    if own.fails is None:
        return f"{severity_of(own, own.holds, 'not shown')} or beyond" if own.holds is not None else "undecided"
    return "fails unshifted" if own.fails == own.neutral else " to ".join(
        severity_of(own, severity, "none") for severity in (own.holds, own.fails)
    )  # fmt: skip


def _ends(own: Margin) -> tuple[float, float]:
    return own.neutral if own.holds is None else own.holds, own.end if own.fails is None else own.fails


def _axes(standings: Sequence[Standing]) -> list[str]:
    return list(dict.fromkeys(axis for each in standings for axis in each.margins))


def _tables(task: str, rivals: Sequence[Standing], summary: Summary) -> Iterator[Listing]:
    axes, counted = _axes(rivals), rivals[0].counted
    rows = [[(Bold if each.place == 1 else str)(each.name), str(each.place), score(each)] for each in rivals]
    yield Listing(f"Places on {task}", ["policy", "place", "score (%)"], rows, note=_SCORE, headline=True)
    headings = ["axis", *(each.name for each in rivals)]
    names = {axis: axis + " (not scored)" * (axis not in counted) for axis in axes}
    rows = [[name, *(bracket(each.margins.get(axis)) for each in rivals)] for axis, name in names.items()]
    note = (
        f"Each holds to the first severity, and fails at the second. To hold is to {VERBS[summary.metric]} in over "
        f"{summary.target:.0%} of episodes, at {100 * summary.confidence:g}% confidence for each policy and axis. An "
        "axis is scored if it was measured alike for all."
    )
    yield Listing(f"Margins on {task}", headings, rows, note=note, headline=True)
    named = [axis for axis in axes if any(axis in each.causes for each in rivals)]
    rows = [[axis, *(in_words(each.causes.get(axis, "")) for each in rivals)] for axis in named]
    yield Listing(f"Commonest cause at the limit, on {task}", headings, rows, len(headings))


def _leader(task: str, rivals: Sequence[Standing]) -> str:
    best, *level = (each for each in rivals if each.place == 1)
    if not best.counted:
        return f"On {task} no axis was measured alike for all, so there is no ranking."
    if all(own.holds is None for each in rivals for own in each.margins.values()):
        return f"On {task} none is shown to hold, even with no shift."
    if len(rivals) == 1:
        return f"On {task} there is only {best.name}, with a score of {score(best)}%."
    if level:
        tied = ", ".join(f"{each.name} ({score(each)}%)" for each in (best, *level))
        return f"On {task} these share the first place, and cannot be told apart: {tied}."
    return f"On {task} the most robust is {best.name}, with a score of {score(best)}%."


def _add_standings(page: Page, summary: Summary) -> None:
    for task, group in itertools.groupby(summary.standings, lambda each: each.task):
        page.verdict.append(_leader(task, rivals := list(group)))
        page.add(*_tables(task, rivals, summary))


def league_page(manifest: Manifest, summary: Summary) -> Page:
    page = Page(f"A league of {len(summary.standings)} policies")
    _add_standings(page, summary)
    page.remarks.append("Each policy has its own report, in the folder of its name. These are figures in simulation.")
    return page


def watch_page(manifest: Manifest, summary: Summary) -> Page:
    page, tested = (
        Page(f"Margins of the checkpoints in {manifest.name}"),
        sorted(summary.checkpoints, key=lambda x: x.step or 0),
    )
    _add_standings(page, summary)
    if summary.standings:
        best = summary.standings[0]
        page.verdict.append(
            f"That is from fresh seeds, for {len(summary.standings)} of {wording.count(len(tested), 'checkpoint')}. "
            f"The copy of {best.name} is {best.policy}"
        )
    elif tested:
        best = summary.checkpoints[0]
        page.verdict.append(
            f"Of {wording.count(len(tested), 'checkpoint')} so far, {best.name} leads with a score of {score(best)}%. "
            "That is not confirmed: the best of many flatters itself."
        )
    else:
        page.verdict.append("No checkpoint has been tested yet.")
        return page
    ends = "no episode failed up to the line, and one did" if manifest.quick else "it holds to the line, and fails"
    drawn = [plots.along_training("score", "%", [(x.step, 100 * x.low, 100 * x.high) for x in tested])]
    for axis in _axes(tested):
        margins = [(each.step, each.margins[axis]) for each in tested if axis in each.margins]
        points = [(step, *_ends(own)) for step, own in margins]
        drawn.append(plots.along_training(axis, margins[0][1].unit, points))
    page.add(Gallery("Against the training step", drawn, f"On each axis {ends} at the band's far edge, or beyond it."))
    rows = [[f"{x.step:,}", score(x), *(bracket(x.margins.get(axis)) for axis in _axes(tested))] for x in tested]
    note = "These are first estimates, and the true margins are often smaller." * manifest.quick
    page.add(Listing("Checkpoints", ["step", "score (%)", *_axes(tested)], rows, 0, note))
    return page
