"""`robustrl compare A B`: whether B is better than A, on the same episodes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.scenario import EXPERT, Scenario, load_scenario
from robustrl_ros.metrics import bootstrap
from robustrl_ros.metrics.built_in import cvar
from robustrl_ros.metrics.episodes import RATES, Episodes, Table
from robustrl_ros.metrics.intervals import side_of_zero
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import Claim
from robustrl_ros.plants.loading import load_task
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.node import is_node
from robustrl_ros.results.manifest import Manifest, read_manifest
from robustrl_ros.results.summary import Check, Summary
from robustrl_ros.studies.compare.criterion import Criterion
from robustrl_ros.studies.compare.margins import compare_margins
from robustrl_ros.studies.compare.pairing import StoredResults, check_alike, of_policy, policy_of
from robustrl_ros.studies.policy_under_test import as_json
from robustrl_ros.studies.study import RunningCell
from robustrl_ros.studies.sweep.checkpoints import RULES, pick
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite, from_here, load_suite

_GOOD = {"return": 1, "success": 1, "upright": 1, "cost": -1, "within_budget": 1}  # the sign of a change for the better


def _pooled(old: Sequence[Episodes], new: Sequence[Episodes]) -> tuple[Episodes, Episodes]:
    """Each side's episodes, with the mean over its conditions of each column that all of them have."""
    columns = [column for column in _GOOD if not any(np.isnan(own.column(column)).any() for own in (*old, *new))]
    if not columns or columns[0] not in ("return", "success"):
        raise InputError("they have neither a return nor a success for each episode")

    def pool(side: Sequence[Episodes]) -> Episodes:
        pooled = Episodes({name: side[0][name] for name in ("row", "training_seed")})
        pooled.update({column: np.mean([own[column] for own in side], axis=0) for column in columns})
        pooled.extremes = side[0].extremes
        return pooled

    return pool(old), pool(new)


def compare_tables(
    old: Table, new: Table, names: tuple[str, str], criterion: Criterion | None, same_policy: bool = False
) -> tuple[Json, list[Check]]:
    """The `comparison` and its `checks`, over the conditions that both have, and the episodes common to those."""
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
    before, after = _pooled(list(old.values()), list(new.values()))
    columns = [column for column in _GOOD if column in before]
    primary = columns[0]  # on hardware, a walker has no return

    def stacked(table: Table, column: str) -> np.ndarray:
        return np.array([own[column] for own in table.values()])

    overall = {
        column: {"a": before.estimate(column), "b": after.estimate(column), "change": after.change_from(before, column)}
        for column in columns
    }
    sides = {column: side_of_zero(own["change"]) * _GOOD[column] for column, own in overall.items()}
    against = [column for column, side in sides.items() if side < 0]
    verdict = (
        "worse" if sides[primary] < 0 else "mixed" if against else "better" if sides[primary] else "no clear difference"
    )
    returns = [stacked(table, primary) for table in (old, new)]
    comparison = {
        "a": names[0],
        "b": names[1],
        "verdict": verdict,
        "by": RATES.get(primary, primary),
        "worse_in": [RATES.get(column, column) for column in against],
        "gate": criterion and criterion.require,
        "checkpoints": checkpoints,
        "episodes": len(seeds),
        "overall": {RATES.get(column, column): own for column, own in overall.items()},
        "probability_of_improvement": bootstrap.probability_of_improvement(returns[1], returns[0], checkpoints),
        "interquartile_mean": [bootstrap.interquartile_mean(own, checkpoints) for own in returns],
        "cvar": [cvar(own) for own in returns],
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
    return comparison, [criterion.check(before, after, comparison, same_policy)] if criterion else []


class PolicyComparison(Sweep):
    """A suite of two policies, run and then compared."""

    kind = "compare"

    def __init__(self, suite: Suite, criterion: Criterion | None) -> None:
        if criterion:
            criterion.check_suits_episodes()
        first, second = suite.policies
        suite.policies[second].base, self.criterion = first, criterion
        super().__init__(suite)

    def _chooses_episodes(self) -> bool:
        return bool(self.criterion or self.suite.require) and "episodes" not in self.suite.model_fields_set

    def pilot_claims(self, pilots: Mapping[RunningCell, Episodes]) -> list[Claim]:
        old, new = ({c: own for c, own in pilots.items() if c.labels.policy == name} for name in self.policies)
        gated = self.criterion.claims(*_pooled(list(old.values()), list(new.values()))) if self.criterion else {}
        return [*super().pilot_claims(new), *gated.values()]

    def add_findings(self, summary: Summary, table: Table) -> None:
        super().add_findings(summary, table)
        first, second = self.policies
        summary.require = [own for own in summary.require if summary.conditions[own.condition].policy == second]
        if summary.status == "done":
            old, new = (of_policy(self.manifest, table, name) for name in (first, second))
            a, b = ([policy_of(s.stored()) for s in own.subjects.values()] for own in self.policies.values())
            summary.comparison, summary.checks = compare_tables(old, new, (first, second), self.criterion, a == b)


def compare_folders(old: Path, new: Path, criterion: Criterion | None) -> tuple[Manifest, Summary]:
    if "margins" in (read_manifest(old).kind, read_manifest(new).kind):
        return compare_margins(old, new, criterion)
    if criterion:
        criterion.check_suits_episodes()
    a, b = StoredResults.read(old), StoredResults.read(new)
    unpaired = check_alike(a, b, criterion is not None)
    manifest = Manifest.begin("compare", "compare", compared=[str(old.resolve()), str(new.resolve())])
    manifest.format, manifest.status, manifest.robot = a.manifest.format, "done", a.manifest.robot
    manifest.left_out = [f"{name}: only one of them ran it" for name in unpaired]
    summary, names = Summary.begin(manifest), (str(old), str(new))
    summary.comparison, summary.checks = compare_tables(a.table, b.table, names, criterion, a.policies == b.policies)
    return manifest, summary


def comparison_suite(typed: str, overrides: Sequence[str], policies: Sequence[str]) -> Suite:
    """`typed` is a suite, or a scenario, whose shifts then run together."""
    path, nodes = Path(typed).expanduser(), list(map(is_node, policies))
    if path.is_file():
        keys = {key.lower() for key in read_document(path).data}
        is_scenario = "policy" in keys or (any(nodes) and keys <= Scenario.model_fields.keys())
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
    for key, simulated in (("plant", "sim"), ("clock", "lockstep"), ("policy_options", None)):
        if getattr(scenario, key) != simulated and (key == "plant" or not any(nodes)):
            raise InputError(f"{typed} sets `{key}`: `robustrl run` it with each policy, and compare the two folders")
    carried = {"plugins", "task", "robot", "task_options", "safety", "episodes", "require", "require_confidence"}
    stated = scenario.model_dump(include=carried & scenario.model_fields_set)
    if any(nodes):
        stated |= scenario.model_dump(include={"clock", "timeout"} & scenario.model_fields_set)
        stated["node_options"] = scenario.policy_options
    parts = as_json(scenario.shifts)
    if scenario.level:
        task = load_task(scenario.task, scenario.task_options, scenario.robot, scenario.robot or _robot_of(policies[0]))
        parts += as_json(load_levels(task.level_file()).shifts(scenario.level))
    shifts = [{"name": "shifted", "parts": parts, "alone": False}] if parts else []
    suite = Suite.build(stated | {"policies": list(map(from_here, policies)), "shifts": shifts, "seeds": scenario.seed})
    suite._document, suite._folder = Document(scenario.document.name), scenario.folder
    return suite


def _robot_of(policy: str) -> str | None:
    picked = pick(from_here(policy), Path.cwd(), RULES[0])[0].policy
    return None if picked == EXPERT else describe_policy(picked).robot
