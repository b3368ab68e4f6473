"""Policies ranked by their margins.

A policy's score is the share of an axis's grid over which it holds, averaged over the axes that its whole task has in
common. The brackets' two ends give the score's two ends. A place is shared unless the scores lie apart.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from robustrl_ros.report.margins import axis_scales, cause_at_limit
from robustrl_ros.results.manifest import Manifest, read_manifest
from robustrl_ros.results.summary import Margin, Standing, Summary, read_summary


def standing(name: str, out: Path, folder: Path, step: int | None = None) -> Standing:
    """From a finished folder of `margins` inside `out`. It has no score yet."""
    manifest, summary = read_manifest(folder), read_summary(folder)
    margins = summary.margins or summary.first_estimates
    return Standing(
        name=name, policy=manifest.subjects[0].scenario["policy"], task=manifest.shown_task, step=step,
        folder=folder.relative_to(out).as_posix(), sha256=manifest.policy.sha256, margins=margins,
        causes={axis: cause for axis, own in margins.items() if (cause := cause_at_limit(summary, axis, own))},
        scales={axis: own for axis in margins if (own := axis_scales(manifest, axis))},
    )  # fmt: skip


def _share(margin: Margin, severity: float | None, missing: float) -> float:
    return missing if severity is None else (severity - margin.neutral) / (margin.end - margin.neutral)


def _alike(axis: str, a: Standing, b: Standing) -> bool:
    """An attack's budget may be in units of each policy's own normaliser."""
    if axis not in b.margins:
        return False
    ours, theirs = (each.scales.get(axis, {}) for each in (a, b))
    grids = {(own.neutral, own.end, own.unit) for own in (a.margins[axis], b.margins[axis])}
    return len(grids) == 1 and all(ours[signal] == theirs[signal] for signal in ours.keys() & theirs.keys())


def _is_ahead(a: Standing, b: Standing) -> bool:
    """To hold just where the other fails is to be ahead. The end of a grid is no failure."""
    if math.isclose(a.low, b.high):
        return a.low > b.low and all(b.margins[axis].fails is not None for axis in b.counted)
    return a.low > b.high


def ranked(standings: Sequence[Standing]) -> list[Standing]:
    """With their scores and places, task by task, the best first. Of two that tie, the later step leads."""
    tasks, found = defaultdict[str, list[Standing]](list), list[Standing]()
    for each in standings:
        tasks[each.task].append(each.model_copy())
    for rivals in tasks.values():
        counted = [axis for axis in rivals[0].margins if all(_alike(axis, rivals[0], other) for other in rivals)]
        for each in rivals:
            margins, each.counted = [each.margins[axis] for axis in counted], counted
            each.low = fmean([_share(own, own.holds, 0) for own in margins] or [0])
            each.high = fmean([_share(own, own.fails, 1) for own in margins] or [1])
        for each in rivals:
            each.place = 1 + sum(_is_ahead(other, each) for other in rivals)
        found += sorted(rivals, key=lambda each: (each.place, -each.low - each.high, -(each.step or 0)))
    return found


def summary_of(manifest: Manifest, out: Path, standings: Sequence[Standing]) -> Summary:
    """`manifest` takes on the folders and the notes of those that are ranked."""
    summary = Summary.begin(manifest)
    summary.standings, manifest.compared = ranked(standings), [each.folder for each in standings]
    for each in standings:
        own, found = read_manifest(out / each.folder), read_summary(out / each.folder)
        summary.metric, summary.target, summary.confidence = found.metric, found.target, found.confidence
        summary.notes += [f"{each.name}: {note}" for note in (*own.notes, *own.unlike_training, *own.assumptions)]
    return summary
