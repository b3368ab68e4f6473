"""`robustrl compare A B`: whether B is better than A, on the same episodes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.resources import shipped
from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.flailing import FLOOR
from robustrl_ros.evaluation.levels import load_levels
from robustrl_ros.evaluation.scenario import load_scenario
from robustrl_ros.evaluation.statistics import CONFIDENCE, Estimate, replicated_interval
from robustrl_ros.evaluation.table import RATES, Table, read_table
from robustrl_ros.plants.tasks import load_task
from robustrl_ros.studies import bootstrap
from robustrl_ros.studies.study import differences, new_manifest
from robustrl_ros.studies.subjects import Json, plain
from robustrl_ros.studies.suite import Suite, from_here, load_suite
from robustrl_ros.studies.sweep import Sweep

GATES = {"better": ("better",), "not_worse": ("better", "no clear difference")}
_GOOD = {"return": 1, "success": 1, "cost": -1, "within_budget": 1}  # the sign of a change for the better


def _side(estimate: Estimate) -> int:
    low, high = estimate["low"], estimate["high"]
    return 0 if low is None or high is None else (low > 1e-12) - (high < -1e-12)


def compare_tables(old: Table, new: Table, names: tuple[str, str], gate: str | None) -> Json:
    """Over the conditions that both have, and the episodes that all of those have."""
    common = [name for name in old if name in new]
    if not common:
        raise InputError(f"{names[0]} and {names[1]} have no condition in common")
    seeds = functools.reduce(np.intersect1d, (table[name]["episode_seed"] for table in (old, new) for name in common))
    old, new = (
        {name: table[name].take(np.isin(table[name]["episode_seed"], seeds)) for name in common} for table in (old, new)
    )
    every = [own for table in (old, new) for own in table.values()]
    checkpoints = every[0].checkpoints
    if not len(seeds):
        raise InputError(f"{names[0]} and {names[1]} share no episodes; run both with the same seed")
    if any(
        not np.array_equal(own["episode_seed"], every[0]["episode_seed"]) or own.checkpoints != checkpoints
        for own in every
    ):
        raise InputError("they cannot be paired: run both with the same seeds, episodes and number of checkpoints")
    columns = [column for column in _GOOD if all(column in own and not np.isnan(own[column]).any() for own in every)]
    if not columns or columns[0] not in ("return", "success"):
        raise InputError("they have neither a return nor a success for each episode")
    primary = columns[0]  # on hardware, a G1 has no return

    def stacked(table: Table, column: str) -> np.ndarray:
        return np.array([own[column] for own in table.values()])

    overall = {}
    for column in columns:
        before, after = (stacked(table, column).mean(axis=0) for table in (old, new))
        kind, change = ("rate", "rate_change") if column in RATES else ("mean", "mean")
        overall[column] = {
            "a": replicated_interval(before, checkpoints, kind),
            "b": replicated_interval(after, checkpoints, kind),
            "change": replicated_interval(after - before, checkpoints, change),
        }
    sides = {column: _side(own["change"]) * _GOOD[column] for column, own in overall.items()}
    against = [column for column, side in sides.items() if side < 0]
    verdict = (
        "worse" if sides[primary] < 0 else "mixed" if against else "better" if sides[primary] else "no clear difference"
    )
    returns = [stacked(table, primary) for table in (old, new)]
    return {
        "a": names[0],
        "b": names[1],
        "verdict": verdict,
        "by": RATES.get(primary, primary),
        "worse_in": [RATES.get(column, column) for column in against],
        "gate": gate,
        "checkpoints": checkpoints,
        "episodes": len(seeds),
        "overall": {RATES.get(column, column): own for column, own in overall.items()},
        "probability_of_improvement": bootstrap.probability_of_improvement(returns[1], returns[0], checkpoints),
        "interquartile_mean": [bootstrap.interquartile_mean(own, checkpoints) for own in returns],
        "cvar": [bootstrap.cvar(own) for own in returns],
        "conditions": {
            name: {
                RATES.get(column, column): {
                    "a": old[name].estimate(column),
                    "b": new[name].estimate(column),
                    "change": new[name].change_from(old[name], column),
                }
                for column in columns
            }
            for name in common
        },
    }


def _checks(comparison: Json) -> list[Json]:
    gate, verdict = comparison["gate"], comparison["verdict"]
    name = f"{comparison['b']} against {comparison['a']}"
    return [{"name": name, "met": verdict in GATES[gate], "found": verdict, "limit": gate}] if gate else []


def _of_policy(manifest: Json, table: Table, policy: str) -> Table:
    cells, prefix = manifest["cells"], f"{policy}/" * (len(manifest["policies"]) > 1)
    reported = (name for name in table if cells[name]["policy"] == policy and not cells[name].get("selection"))
    return {name.removeprefix(prefix): table[name] for name in reported}


class Duel(Sweep):
    """A suite of two policies, run and then compared."""

    kind = "compare"

    def __init__(self, suite: Suite, gate: str | None) -> None:
        first, second = suite.policies
        suite.policies[second].base, self.gate = first, gate
        super().__init__(suite)

    def summarise(self, table: Table) -> Json:
        summary, (first, second) = super().summarise(table), self.entered
        summary["require"] = [
            v for v in summary["require"] if summary["conditions"][v["condition"]]["policy"] == second
        ]
        if self.manifest["status"] != "done":
            return summary
        old, new = (_of_policy(self.manifest, table, name) for name in (first, second))
        comparison = compare_tables(old, new, (first, second), self.gate)
        return summary | {"comparison": comparison, "checks": _checks(comparison)}


def _read(folder: Path) -> tuple[Table, Json]:
    """Its episodes, and for each condition what it ran under: all but the policy and the defenses."""
    manifest = results.read_manifest(folder)
    table, kind = read_table(folder, manifest), results.kind_of(manifest)
    if kind not in ("run", "eval", "sweep"):
        raise InputError(f"{folder} is from `{kind}`; only the results of run, eval and sweep can be paired")
    if manifest["status"] != "done":
        raise InputError(f"{folder} did not finish: its status is {manifest['status']}")
    if kind == "sweep":
        policies, cells = list(manifest["policies"]), manifest["cells"]
        table = {name: own for name, own in table.items() if not cells[name].get("selection")}
        cases = {name: next(iter(cells[name]["cases"].values())) for name in table}
        scenarios = {name: manifest["subjects"][case["subject"]]["scenario"] for name, case in cases.items()}
        shifts = {name: "worst" if cells[name]["notes"] else case["shifts"] for name, case in cases.items()}
        table = _of_policy(manifest, table, policies[0]) if len(policies) == 1 else table
    else:
        table.pop(FLOOR, None)
        scenarios = dict.fromkeys(table, manifest["scenario"])
        stated = (
            [own["spec"] for own in manifest["shifts"].values()]
            if kind == "run"
            else manifest["eval"]["attack_options"]
        )
        shifts = {name: [] if name in ("nominal", "undefended") else stated for name in table}
    return table, {
        name: {
            "robot": manifest["robot"],
            "shifts": shifts[name],
            **{k: scenarios[name][k] for k in ("task", "task_options")},
        }
        for name in table
    }


def compare_folders(old: Path, new: Path, gate: str | None) -> tuple[Json, Json]:
    """The manifest and the summary."""
    (before, stated), (after, restated) = _read(old), _read(new)
    for name in (name for name in stated if name in restated):
        if changes := list(differences(stated[name], restated[name])):
            raise InputError(f"{old} and {new} did not run {name} alike: {'; '.join(changes[:5])}")
    comparison = compare_tables(before, after, (str(old), str(new)), gate)
    unpaired = [name for name in stated | restated if name not in comparison["conditions"]]
    manifest = new_manifest("compare", "compare") | {
        "status": "done",
        "robot": next(iter(stated.values()))["robot"],
        "compared": [str(old.resolve()), str(new.resolve())],
        "left_out": [f"{name}: only one of them ran it" for name in unpaired],
    }
    summary = {key: manifest[key] for key in ("format", "kind", "status", "reason")} | {"confidence": CONFIDENCE}
    return manifest, summary | {"comparison": comparison, "checks": _checks(comparison), "require": []}


def duel_suite(typed: str, overrides: Sequence[str], policies: Sequence[str]) -> Suite:
    """`typed` is a suite, or a scenario, whose shifts then run together."""
    path = Path(typed).expanduser()
    if path.is_file():
        is_scenario = any(key.lower() == "policy" for key in read_document(path).data)
    else:
        is_scenario = choose("suite or scenario", typed, [*shipped("suites"), *shipped("scenarios")]) not in shipped(
            "suites"
        )
    if not is_scenario:
        return load_suite(typed, overrides, policies)
    scenario = load_scenario(typed, [*overrides, "policy=expert"])  # its own policy is not wanted, and need not exist
    for key in ("defenses", "level_schedule"):
        if getattr(scenario, key):
            raise InputError(f"{typed} has `{key}`: `robustrl run` it with each policy, and compare the two folders")
    stated = scenario.model_dump(
        include={"plugins", "task", "task_options", "safety", "episodes", "require", "require_confidence"}
    )
    parts = plain(scenario.shifts)
    if scenario.level:
        task = load_task(scenario.task, scenario.task_options)
        parts += plain(load_levels(task.level_file()).shifts(scenario.level))
    shifts = [{"name": "shifted", "parts": parts, "alone": False}] if parts else []
    suite = Suite.build(stated | {"policies": list(map(from_here, policies)), "shifts": shifts, "seeds": scenario.seed})
    suite._document, suite._folder = Document(scenario.document.name), scenario.folder
    return suite
