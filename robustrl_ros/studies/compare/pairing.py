"""Whether two results folders ran the same test, and so can be compared."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.random_agent import FLOOR
from robustrl_ros.metrics.episodes import Table, read_table
from robustrl_ros.results import store
from robustrl_ros.results.provenance import as_value
from robustrl_ros.studies.execution.resuming import differences
from robustrl_ros.studies.subjects import Json


def of_policy(manifest: Json, table: Table, policy: str) -> Table:
    cells, prefix = manifest["cells"], f"{policy}/" * (len(manifest["policies"]) > 1)
    reported = (name for name in table if cells[name]["policy"] == policy and not cells[name].get("selection"))
    return {name.removeprefix(prefix): table[name] for name in reported}


@dataclass
class StoredResults:
    folder: Path
    manifest: Json
    table: Table
    tests: dict[str, Json]  # for each condition, what it ran under: all but the policy and the defenses

    @classmethod
    def read(cls, folder: Path) -> StoredResults:
        manifest = store.read_manifest(folder)
        table, kind = read_table(folder, manifest), store.kind_of(manifest)
        if kind not in ("run", "eval", "sweep"):
            raise InputError(f"{folder} is from `{kind}`; only the results of run, eval and sweep can be paired")
        if manifest["status"] != "done":
            raise InputError(f"{folder} did not finish: its status is {manifest['status']}")
        if manifest.get("severity_changes"):
            raise InputError(f"a severity was changed while {folder} ran, so it is not the test that it names")
        for name in (FLOOR, *manifest.get("hardware", {}).get("rungs", ())):
            table.pop(name, None)
        table = {
            name: own for name, own in table.items() if not manifest.get("cells", {}).get(name, {}).get("selection")
        }
        stated = {"sweep": _of_sweep, "eval": _of_eval, "run": _of_run}[kind]
        tests = {name: stated(manifest, name) for name in table}
        if kind == "eval" and len(defenses := manifest["defenses"]) == 1 and all("+" in x for x in manifest["attacks"]):
            own = {name.removesuffix(f"+{next(iter(defenses))}"): name for name in table if "+" in name}
            table, tests = {x: table[name] for x, name in own.items()}, {x: tests[name] for x, name in own.items()}
        return cls(folder, manifest, table, tests)

    @property
    def policies(self) -> list[object]:
        """All that makes its policies what they are."""
        manifest = self.manifest
        subjects = manifest.get("subjects") or [manifest | {"sha256": {"policy": manifest["policy"]["sha256"]}}]
        defenses = [manifest.get("defenses"), (manifest.get("definition") or manifest["scenario"])["defenses"]]
        return [defenses, *(policy_of(each["scenario"], each["sha256"]) for each in subjects)]


def policy_of(scenario: Json, sha256: Json) -> list[object]:
    files = sorted(sha256["policy"].values())
    named = scenario["policy"] if ":" in Path(scenario["policy"]).name or not files else ""
    return [files, named, scenario.get("policy_options")]


def _test(manifest: Json, scenario: Json, model: Json, shifts: object) -> Json:
    return {
        "robot": manifest["robot"],
        "task": scenario["task"].lower(),
        "task_options": {key: value for key, value in scenario["task_options"].items() if key != "model"},
        "model": model,
        "clock": scenario.get("clock", "lockstep"),
        "safety": as_value(scenario.get("safety", {})),
        "shifts": shifts,
    }


def _asked(shifts: list[Json], worst: bool) -> list[Json]:
    """Each policy has a worst attack of its own, in the same ball."""
    ball = ("norm", "units", "scales", "signals", "joints")
    return [
        {key: shift.get(key) for key in ("channel", "param", "severity", "unit", "schedule")}
        | {key: shift.get("options", shift).get(key) for key in ball}
        if worst and shift["mode"] == "adversarial"
        else shift
        for shift in shifts
    ]


def _of_sweep(manifest: Json, name: str) -> Json:
    cell = manifest["cells"][name]
    case = next(iter(cell["cases"].values()))
    subject, shifts = manifest["subjects"][case["subject"]], case.get("values", as_value(case["shifts"]))
    return _test(manifest, subject["scenario"], subject["sha256"]["model"], _asked(shifts, bool(cell["notes"])))


def _of_run(manifest: Json, name: str) -> Json:
    shifts = [own.get("value") or as_value(own["spec"]) for own in manifest["shifts"].values()]
    worst = any(": worst is " in note for note in manifest["notes"])
    shifts = [] if name in ("nominal", "undefended") else _asked(shifts, worst)
    return _test(manifest, manifest["scenario"], manifest["model"]["sha256"], shifts)


def _of_eval(manifest: Json, name: str) -> Json:
    stated = [as_value({key: manifest["eval"][key] for key in ("channel", "attack_options")})]
    return _test(manifest, manifest["scenario"], manifest["model"]["sha256"], stated * (name in manifest["attacks"]))


def check_alike(old: StoredResults, new: StoredResults, gated: bool) -> list[str]:
    """Returns the conditions that only one of them ran."""
    if (before := old.manifest["format"]) != (after := new.manifest["format"]):
        raise InputError(
            f"{old.folder} is of format {before} and {new.folder} of format {after}, and success means another thing "
            "in each; run the older again"
        )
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
    if untested and (gated or not any(every[name]["shifts"] for name in common)):
        raise InputError(
            f"only one of {old.folder} and {new.folder} ran {', '.join(untested[:5])}, so a verdict would leave "
            "that out; run both under the same shifts"
        )
    return unpaired


def _kin(name: str, other: str) -> bool:
    """Whether it is that condition with a defense, or a part of it."""
    return name.startswith((f"{other}+", "only_"))
