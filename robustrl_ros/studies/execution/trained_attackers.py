"""The attackers that a job's shifts name in `trained`, on their way to a node that cannot see their folders."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from robustrl_ros.attacks.learned import ATTACKER, NETWORK, read_attacker
from robustrl_ros.core.errors import within
from robustrl_ros.metrics.record import Json
from robustrl_ros.studies.execution.jobs import Job

Attackers = Mapping[str, Mapping[str, bytes]]
"""By each folder as it was typed, its files by name."""


def _folders(shift: Json) -> dict[str, list[str]]:
    """By the key as it was typed."""
    named = {key: value for key, value in shift.items() if key.lower() == "trained" and value is not None}
    return {key: [*map(str, value if isinstance(value, list) else [value])] for key, value in named.items()}


def attacker_folders(job: Job) -> tuple[str, ...]:
    named = (own for shift in (*job.case.shifts, *job.varied) for own in _folders(shift).values())
    return tuple(sorted({folder for own in named for folder in own}))


def pack_attackers(folders: tuple[str, ...]) -> Attackers:
    packed = {}
    for folder in folders:
        with within("trained"):
            read_attacker(Path(folder))  # refused here, where the error can name the user's own path
        files = [Path(folder, name) for name in (ATTACKER, NETWORK)]
        packed[folder] = {file.name: file.read_bytes() for file in files if file.is_file()}
    return packed


def run_with_attackers(job: Job, attackers: Attackers, scratch: Path, run: Callable[[Job], str]) -> str:
    """The answer of `run`, as JSON, with the attackers unpacked under `scratch`."""
    places = {}
    for typed, files in attackers.items():
        digest = hashlib.sha256(b"\0".join([json.dumps(typed).encode(), *files.values()])).hexdigest()
        places[typed] = str(folder := scratch / f"attacker-{digest[:16]}")
        if not folder.exists():
            folder.mkdir()
            for name, content in files.items():
                (folder / name).write_bytes(content)

    def moved(shift: Json) -> Json:
        return shift | {key: [places[folder] for folder in own] for key, own in _folders(shift).items()}

    case = dataclasses.replace(job.case, shifts=[*map(moved, job.case.shifts)])
    answer = run(dataclasses.replace(job, case=case, varied=[*map(moved, job.varied)]))
    for typed, place in places.items():  # `worst` answers with shifts, which later jobs and the manifest take up
        answer = answer.replace(json.dumps(place), json.dumps(typed))
    return answer
