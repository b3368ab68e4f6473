"""Whether a study may go on from the episodes that a folder holds."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.metrics.record import Json
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.provenance import rounded
from robustrl_ros.studies.execution.jobs import Job
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.policy_under_test import PolicyUnderTest

MAX_LISTED = 12
_AFRESH = "Choose another --out, or pass --overwrite to start again"
_OUTCOME = ("trajectory_hash", "steps", "return", "cost", "success")

Meaning = Callable[[str, Json, PolicyUnderTest], object]


def check_same_study(
    folder: Path, before: Manifest, now: Manifest, subjects: Sequence[PolicyUnderTest], meaning: Meaning
) -> None:
    """They are compared by what they mean, however it was typed and whichever release stored it."""
    if before.format != store.FORMAT:
        raise InputError(
            f"cannot resume {folder}: it holds results of format {before.format}, in which success has another "
            f"meaning, and they are never mixed with new ones. `robustrl report` and `robustrl replay` still open it. "
            f"{_AFRESH}"
        )
    was, has = in_present_terms(_stated(before), subjects), _stated(now)
    if before.require == now.require:
        was["require"] = has.get("require")
    for key in ("shifts", "defenses"):
        if was["command"] == has["command"] and was.get(key) != has.get(key):
            with contextlib.suppress(InputError):  # what ran before does not suit this policy or task
                if all(meaning(key, was, subject) == meaning(key, has, subject) for subject in subjects):
                    was[key] = has[key]
    if changes := list(differences(was, has)):
        more = [f"and {len(changes) - MAX_LISTED} more"] * (len(changes) > MAX_LISTED)
        listed = "\n  ".join([*changes[:MAX_LISTED], *more])
        raise InputError(f"cannot resume {folder}, because this differs from what ran there:\n  {listed}\n{_AFRESH}")


def _stated(manifest: Manifest) -> Json:
    return {"command": manifest.kind, **manifest.definition, "versions": manifest.versions}


def in_present_terms(stored: Any, subjects: Sequence[PolicyUnderTest]) -> Any:
    """A stored definition, with each subject in it stated as the one of `subjects` on that task would state it."""
    if isinstance(stored, list):
        return [in_present_terms(part, subjects) for part in stored]
    if not isinstance(stored, dict):
        return stored
    if {"task", "task_options", "sha256"} <= stored.keys():
        return next((own.as_of_now(stored) for own in subjects if own.identity["task"] == stored["task"]), stored)
    return {key: in_present_terms(part, subjects) for key, part in stored.items()}


def differences(before: Any, now: Any, place: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from differences(before.get(key), now.get(key), f"{place}.{key}".lstrip("."))
    elif isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        for index, pair in enumerate(zip(before, now, strict=True)):
            yield from differences(pair[0], pair[1], f"{place}[{index}]")
    elif rounded(before) != rounded(now):
        was, has = ("absent" if x is None else json.dumps(x, ensure_ascii=False)[:200] for x in (before, now))
        yield f"{place}: was {was}, is now {has}"


def check_repeats(folder: Path, subjects: Sequence[PolicyUnderTest], journal: Journal, workers: Workers) -> None:
    """Run one stored job of each subject again. It shows what no hash covers, such as weights that code loads."""
    stored: dict[Job, Any] = {}
    for subject in {subject.key: subject for subject in subjects}.values():
        if not subject.plan.node and (first := journal.first_episodes(subject.key)):
            stored[job := Job.of(subject, first[0])] = first[1]
            workers.submit(job)
    while stored:
        for job, answer in workers.collect():
            for old, new in zip(_outcomes(stored.pop(job)), _outcomes(json.loads(answer)), strict=True):
                if changes := [f"{name} was {old[name]}, is now {new[name]}" for name in old if old[name] != new[name]]:
                    raise InputError(
                        f"cannot resume {folder}: an episode of {job.case.subject.scenario['policy']} that ran there "
                        f"does not repeat ({'; '.join(changes)}). Something that the policy or the task loads has "
                        f"changed, or one of them draws random numbers that are not seeded. {_AFRESH}"
                    )


def _outcomes(rows: list[Json]) -> list[dict[str, str]]:
    return [{name: json.dumps(row.get(name)) for name in _OUTCOME} for row in rows]
