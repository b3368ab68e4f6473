"""Whether two results folders ran the same test, and so can be compared."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.plants.loading import load_task
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.policies.node import is_node
from robustrl_ros.results.episode_file import read_table
from robustrl_ros.results.manifest import FLOOR, Manifest, StoredSubject, read_manifest
from robustrl_ros.results.provenance import as_value, model_as_of_now, options_as_of_now
from robustrl_ros.studies.execution.resuming import differences
from robustrl_ros.tasks.base import Task


def of_policy(manifest: Manifest, table: Table, policy: str) -> Table:
    cells, prefix = manifest.cells, f"{policy}/" * (len(manifest.policies) > 1)
    reported = (name for name in table if cells[name].policy == policy)
    return {name.removeprefix(prefix): table[name] for name in reported}


@dataclass
class StoredResults:
    folder: Path
    manifest: Manifest
    table: Table
    tests: dict[str, Json]  # for each condition, what it ran under: all but the policy and the defenses

    @classmethod
    def read(cls, folder: Path) -> StoredResults:
        manifest = read_manifest(folder)
        table, kind = read_table(folder, manifest), manifest.kind
        if kind not in ("run", "eval", "sweep"):
            raise InputError(
                f"{folder} is from `{kind}`; only the results of run, eval, sweep and margins are compared"
            )
        if manifest.status != "done":
            raise InputError(f"{folder} did not finish: its status is {manifest.status}")
        if manifest.severity_changes:
            raise InputError(f"a severity was changed while {folder} ran, so it is not the test that it names")
        unreported = (FLOOR, *(manifest.hardware.rungs if manifest.hardware else ()))
        table = {
            name: own for name, own in table.items() if name not in unreported and not manifest.cell(name).selection
        }
        stated = {"sweep": _of_sweep, "eval": _of_eval, "run": _of_run}[kind]
        tests = {name: stated(manifest, name) for name in table}
        if (
            kind == "eval"
            and len(defenses := manifest.defenses) == 1
            and all("+" in name for name, cell in manifest.cells.items() if cell.epsilon)
        ):
            own = {name.removesuffix(f"+{next(iter(defenses))}"): name for name in table if "+" in name}
            table, tests = {x: table[name] for x, name in own.items()}, {x: tests[name] for x, name in own.items()}
        return cls(folder, manifest, table, tests)

    @property
    def policies(self) -> list[object]:
        """All that makes its policies what they are."""
        manifest = self.manifest
        defenses = (
            manifest.defenses if manifest.kind == "eval" else (manifest.definition or manifest.scenario)["defenses"]
        )
        return [defenses or None, *map(policy_of, manifest.stored_subjects)]


def policy_of(subject: StoredSubject) -> list[object]:
    files, scenario = sorted(subject.sha256["policy"].values()), subject.scenario
    named = (
        scenario["policy"] if is_node(scenario["policy"]) or ":" in Path(scenario["policy"]).name or not files else ""
    )
    return [files, named, scenario.get("policy_options")]


def stated_test(manifest: Manifest, subject: StoredSubject, shifts: object) -> Json:
    scenario = subject.scenario
    name, options, model = scenario["task"].lower(), scenario["task_options"], subject.sha256["model"]
    if name.count(":") < 2:  # gym:MODULE:ID would import the user's code
        with contextlib.suppress(InputError), reading_stored():  # its robot or its plug-in need not be here
            task = load_task(scenario["task"], options, scenario.get("robot"))
            options, model = options_as_of_now(options, task), model_as_of_now(model, task)
            name = task.name.lower() if isinstance(task, Task) else name
    return {
        "robot": manifest.robot,
        "task": name,
        "task_options": {key: value for key, value in options.items() if key not in FILE_OPTIONS},
        "model": model,
        "clock": scenario.get("clock", "lockstep"),
        "safety": as_value(scenario.get("safety", {})),
        "shifts": shifts,
    }


def asked_shifts(shifts: list[Json], worst: bool) -> list[Json]:
    """Each policy has a worst attack of its own, in the same ball."""
    ball = ("norm", "units", "scales", "signals", "joints")
    return [
        {key: shift.get(key) for key in ("channel", "param", "severity", "unit", "schedule")}
        | {key: shift.get("options", shift).get(key) for key in ball}
        if worst and shift["mode"] == "adversarial"
        else shift
        for shift in shifts
    ]


def _of_sweep(manifest: Manifest, name: str) -> Json:
    cell = manifest.cells[name]
    case = next(iter(cell.cases.values()))
    shifts = as_value(case.shifts) if case.values is None else case.values
    return stated_test(manifest, manifest.subjects[case.subject], asked_shifts(shifts, bool(cell.notes)))


def _of_run(manifest: Manifest, name: str) -> Json:
    shifts = [own.get("value") or as_value(own["spec"]) for own in manifest.shifts.values()]
    worst = any(": worst is " in note for note in manifest.notes)
    shifts = [] if name in ("nominal", "undefended") else asked_shifts(shifts, worst)
    return stated_test(manifest, manifest.stored_subjects[0], shifts)


def _of_eval(manifest: Manifest, name: str) -> Json:
    stated = [as_value({key: manifest.definition[key] for key in ("channel", "attack_options")})]
    return stated_test(manifest, manifest.stored_subjects[0], stated * bool(manifest.cells[name].epsilon))


def check_same_format(old: Path, before: Manifest, new: Path, after: Manifest) -> None:
    if before.format != after.format:
        raise InputError(
            f"{old} is of format {before.format} and {new} of format {after.format}, and success means another thing "
            "in each; run the older again"
        )


def check_alike(old: StoredResults, new: StoredResults, judged: bool) -> list[str]:
    """Returns the conditions that only one of them ran."""
    check_same_format(old.folder, old.manifest, new.folder, new.manifest)
    common = [name for name in old.tests if name in new.tests]
    for name in common:
        if changes := list(differences(old.tests[name], new.tests[name])):
            raise InputError(f"{old.folder} and {new.folder} did not run {name} alike: {'; '.join(changes[:5])}")
    every = old.tests | new.tests
    unpaired = [name for name in every if name not in common]
    untested = [
        name
        for name in unpaired
        if every[name]["shifts"] and not any(every[name] == every[other] and _kin(name, other) for other in common)
    ]
    if untested and (judged or not any(every[name]["shifts"] for name in common)):
        raise InputError(
            f"only one of {old.folder} and {new.folder} ran {', '.join(untested[:5])}, so a verdict would leave "
            "that out; run both under the same shifts"
        )
    return unpaired


def _kin(name: str, other: str) -> bool:
    """Whether it is that condition with a defense, or a part of it."""
    return name.startswith((f"{other}+", "only_"))
