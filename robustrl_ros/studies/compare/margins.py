"""`robustrl compare` on two folders of `margins`: which margins shrank, which grew, and which cannot be told."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import MET, NOT_MET, NOT_SHOWN
from robustrl_ros.report.margin_comparison import brackets_in_words
from robustrl_ros.report.margins import axis_scales
from robustrl_ros.results.episode_file import each_episode
from robustrl_ros.results.manifest import Cell, Manifest, read_manifest
from robustrl_ros.results.provenance import as_value
from robustrl_ros.results.summary import Check, Summary, read_summary
from robustrl_ros.studies.compare.brackets import GREW, SHRANK, Bounds, MarginChange
from robustrl_ros.studies.compare.criterion import NO_CLEAR_LOSS, Criterion
from robustrl_ros.studies.compare.pairing import asked_shifts, check_same_format, policy_of, stated_test
from robustrl_ros.studies.execution.resuming import differences


@dataclass
class StoredMargins:
    folder: Path
    manifest: Manifest
    summary: Summary
    trajectories: dict[str, list[str]]  # by axis: the hash of each episode's

    @classmethod
    def read(cls, folder: Path) -> StoredMargins:
        manifest = read_manifest(folder)
        if manifest.kind != "margins":
            raise InputError(f"{folder} is from `{manifest.kind}`; margins are compared only with other margins")
        if manifest.status != "done":
            raise InputError(f"{folder} did not finish: its status is {manifest.status}")
        manifest.refuse_quick(folder)
        summary, trajectories = read_summary(folder), defaultdict[str, list[str]](list)
        if not manifest.subjects or summary.margins.keys() - {cell.shift for cell in manifest.cells.values()}:
            raise InputError(f"{folder} is not as it was written: its manifest lacks what its summary reports")
        for row in each_episode(folder):
            trajectories[row.get("shift", "")].append(row.get("trajectory_hash", ""))
        return cls(folder, manifest, summary, trajectories)

    @property
    def policy(self) -> list[object]:
        return [self.manifest.definition.get("defenses"), policy_of(self.manifest.subjects[0])]

    def bounds(self, axis: str) -> Bounds:
        return Bounds.of(self.summary.margins[axis], self.manifest.definition.get("steps", 0))

    def cell(self, axis: str) -> Cell:
        """Its most severe condition on that axis."""
        return [cell for cell in self.manifest.cells.values() if cell.shift == axis][-1]

    def has_values(self, axis: str) -> bool:
        return all(case.values is not None for case in self.cell(axis).cases.values())

    def test(self, axis: str, by_value: bool) -> Json:
        """All that its margin on this axis depends on, but for the policy, its defenses and the grid."""
        cell, margin = self.cell(axis), self.summary.margins[axis]
        case = next(iter(cell.cases.values()))
        shifts = asked_shifts(case.values if by_value and case.values else as_value(case.shifts), bool(cell.notes))
        kept = len(case.shifts) - 1  # the scenario's own come first
        varied = [{key: x for key, x in shift.items() if key != "severity"} for shift in shifts[kept:]]
        return stated_test(self.manifest, self.manifest.subjects[case.subject], shifts[:kept]) | {
            "metric": self.summary.metric, "target": self.summary.target, "axis": varied, "unit": margin.unit,
            "neutral": margin.neutral, "rises": margin.end > margin.neutral,
        }  # fmt: skip


def compare_margins(old: Path, new: Path, criterion: Criterion | None) -> tuple[Manifest, Summary]:
    a, b = StoredMargins.read(old), StoredMargins.read(new)
    axes = _shared_axes(a, b, criterion is not None)
    changes = {axis: MarginChange(a.bounds(axis), b.bounds(axis), _identical(a, b, axis)) for axis in axes}
    manifest = Manifest.begin("compare", "compare", compared=[str(old.resolve()), str(new.resolve())])
    manifest.format, manifest.status, manifest.robot = a.manifest.format, "done", a.manifest.robot
    manifest.notes = _notes(a, b, axes)
    manifest.left_out = [
        f"{axis}: only {side} has it"
        for side, own in (("A", a), ("B", b))
        for axis in own.summary.margins
        if axis not in axes
    ]
    summary, verdicts = Summary.begin(manifest), {change.verdict for change in changes.values()}
    summary.metric, summary.target = a.summary.metric, a.summary.target
    summary.confidence = min(a.summary.confidence, b.summary.confidence)
    overall = {(True, True): "mixed", (True, False): "worse", (False, True): "better"}
    summary.comparison = {
        "a": str(old),
        "b": str(new),
        "verdict": overall.get((SHRANK in verdicts, GREW in verdicts), "no clear difference"),
        "by": "margins",
        "worse_in": [axis for axis, change in changes.items() if change.verdict == SHRANK],
        "gate": criterion and criterion.require,
        "axes": {
            axis: {
                "verdict": change.verdict,
                "least_loss": change.least_loss,
                "most_loss": change.most_loss,
                "identical": change.identical,
                "a": a.summary.margins[axis].as_json(),
                "b": b.summary.margins[axis].as_json(),
                "scales": {"a": axis_scales(a.manifest, axis), "b": axis_scales(b.manifest, axis)},
            }
            for axis, change in changes.items()
        },
    }
    summary.checks = _checks(criterion, changes, summary.comparison) if criterion else []
    return manifest, summary


def _shared_axes(a: StoredMargins, b: StoredMargins, judged: bool) -> list[str]:
    check_same_format(a.folder, a.manifest, b.folder, b.manifest)
    ours, theirs = a.summary.margins, b.summary.margins
    if not (axes := [axis for axis in ours if axis in theirs]):
        raise InputError(
            f"they have no axis in common: {a.folder} has {', '.join(ours)}, and {b.folder} has {', '.join(theirs)}"
        )
    for axis in axes:
        by_value = a.has_values(axis) and b.has_values(axis)
        before, after = a.test(axis, by_value), b.test(axis, by_value)
        old, new = axis_scales(a.manifest, axis), axis_scales(b.manifest, axis)
        for test, scales in ((before, old), (after, new)):  # a budget may be in units of each policy's own normaliser
            test["scales"] = {signal: list(scales[signal]) for signal in old if signal in new}
        if changes := list(differences(before, after)):
            raise InputError(f"{a.folder} and {b.folder} did not measure {axis} alike: {'; '.join(changes[:5])}")
    if judged and (missing := [axis for axis in ours if axis not in theirs]):
        raise InputError(
            f"{b.folder} has no margin for {', '.join(missing)}, so a verdict would leave that out; measure both on "
            "the same axes"
        )
    return axes


def _identical(a: StoredMargins, b: StoredMargins, axis: str) -> bool:
    ran = a.trajectories[axis]
    same = a.policy == b.policy and a.summary.margins[axis] == b.summary.margins[axis]
    return same and bool(ran) and all(ran) and ran == b.trajectories[axis]


def _notes(a: StoredMargins, b: StoredMargins, axes: list[str]) -> list[str]:
    notes = []
    if (before := a.summary.confidence) != (after := b.summary.confidence):
        notes.append(
            f"A was measured at {100 * before:g}% confidence and B at {100 * after:g}%; verdicts have the lower"
        )
    if ends := [axis for axis in axes if not math.isclose(a.summary.margins[axis].end, b.summary.margins[axis].end)]:
        notes.append(f"their grids end at different severities on {', '.join(ends)}")
    old, new = a.manifest.versions, b.manifest.versions
    if versions := [f"{name} {old[name]} and {new[name]}" for name in old if old[name] != new.get(name, old[name])]:
        notes.append(f"they ran on different versions, which can also move a margin: {', '.join(versions)}")
    return notes


def _checks(criterion: Criterion, changes: dict[str, MarginChange], comparison: Json) -> list[Check]:
    """One for each axis, so that a user's CI names the one that shrank."""
    checks, tolerance, stated = [], criterion.tolerance, "tolerance" in criterion.model_fields_set
    for axis, change in changes.items():
        outcome, reason = change.outcome(tolerance, stated), ""
        if outcome == NOT_SHOWN and criterion.require != "not_worse":
            outcome = MET
        elif outcome == NOT_SHOWN:
            reason = f"B may have lost {math.ceil(100 * change.most_loss)}% of it, and {100 * tolerance:g}% is allowed"
        limit = NO_CLEAR_LOSS if criterion.require == "better" else criterion.require
        found = brackets_in_words(comparison["axes"][axis])
        checks.append(Check(name=axis, met=outcome == MET, outcome=outcome, found=found, limit=limit, reason=reason))
    if criterion.require == "better":
        grown = [axis for axis, change in changes.items() if change.verdict == GREW]
        possible = any(change.verdict != SHRANK and not change.identical for change in changes.values())
        outcome, found = MET if grown else NOT_SHOWN if possible else NOT_MET, ", ".join(grown) or "none is shown to"
        checks.append(Check(name="a margin grew", met=bool(grown), outcome=outcome, found=found, limit="better"))
    return checks
