"""From a row of `episodes.csv` to its explanation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.diagnosis.evidence import Evidence
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.playback import record_playback
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.explanation import Explanation, Scale
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.studies.replay import Replay
from robustrl_ros.studies.severity_axis import SeverityAxis
from robustrl_ros.studies.why.interventions import Interventions
from robustrl_ros.studies.why.remedies import Remedies
from robustrl_ros.studies.why.snippets import snippets

_JUDGED = ("tracking_error", "yaw_rate_error", "mpjpe", "goal_error", "opening", "lift")


class OnTheEdge(InputError):
    """It fails only in its own batch."""


def _by_suspicion(joints: list[str], evidence: Evidence, trace: Trace, twin: Trace) -> list[str]:
    """Those that the evidence names, and then the rest by how much more they moved than in the twin."""
    if not joints:
        return []
    ours, theirs = (np.abs(each.true["joint_velocity"]).mean(axis=0) for each in (trace, twin))
    return list(dict.fromkeys([*evidence.joints, *(joints[at] for at in np.argsort(theirs - ours, kind="stable"))]))


def explain(
    out: Path, manifest: Manifest, number: int, remedies: bool, report: Callable[[str], None]
) -> tuple[Explanation, Json | None]:
    """With the episode's playback."""
    replay = Replay.of(out, manifest, number)
    was = {name: int(replay.row[name]) for name in ("success", "upright") if replay.row.get(name)}
    if not failed(was):
        raise InputError(f"row {number} did not fail; leave --row out for the worst episode that did")
    case, seed = replay.case(manifest), replay.seeds[replay.index]
    runner, takes = case.runner(), []
    for condition in (runner.plan.shifted, NOMINAL):
        rollout = runner.rollout(condition, [seed])
        traces = rollout.keep_traces()
        takes.append((rollout.finish()[0], traces))
    (row, traces), (twin_row, twin_traces) = takes
    if not failed(row):
        raise OnTheEdge(f"row {number} is at the very limit: it fails in its batch, and not by itself. Choose another")
    trace, twin = traces.trace(0), twin_traces.trace(0)
    evidence = runner.diagnoser.evidence(row, trace, None if failed(twin_row) else twin_traces.baseline(0))
    columns, plan = runner.diagnoser.as_columns(evidence, trace), runner.plan
    played = record_playback(runner, plan.shifted, seed)
    found = Explanation(
        row=number, condition=replay.row["condition"], lasted=row["steps"] * trace.dt, cause=evidence.cause,
        detail=evidence.detail, joints=list(evidence.joints), began=columns["cause_time"],
        parted=played["parted"] if played else None, twin_fails=failed(twin_row),
        shifts={slot.label: slot.understood() for slot in plan.shifts}, ended_early=row["steps"] < plan.interface.steps,
    )  # fmt: skip
    if not found.ended_early:
        judged = (name for name in _JUDGED if row.get(name) is not None and twin_row.get(name) is not None)
        found.shortfalls = {name: (row[name], twin_row[name], plan.metrics[name]) for name in judged}
    if (stored := replay.row.get("cause")) and stored != evidence.cause:
        found.notes.append(f"episodes.csv has the cause {stored}. Here the episode ran by itself, beside its own twin.")
    report(f"testing the cause of row {number}")
    tests = Interventions(case, seed)
    found.interventions = list(tests.of_the_cause(evidence, _by_suspicion(tests.joints, evidence, trace, twin)))
    parts, found.needed = tests.of_the_parts()
    found.interventions += parts
    axes = []
    with contextlib.suppress(InputError):  # a shift of the reward, which changes no outcome, has no axis
        axes = [SeverityAxis(case.subject, shift) for shift in case.shifts]
    if len(axes) == 1 and axes[0].neutral is not None:
        found.scale = Scale(neutral=axes[0].neutral, severity=axes[0].value, unit=axes[0].unit)
    if remedies and not found.twin_fails and any(axis.neutral is not None for axis in axes):
        found.remedies = Remedies(case, axes, report).find()
    if plan.robot and plan.robot.floating and not found.twin_fails:
        needed = [axis for axis in axes if axis.labels & {*found.needed}]
        found.snippets = snippets(needed or axes, plan.robot, plan.interface.dt)
    return found, played
