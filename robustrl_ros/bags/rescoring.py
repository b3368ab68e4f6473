"""A run's episodes, scored again from the plant's own frames in its bag."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.bags.frames import Frames, Recorded
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import EXPERT, load_scenario
from robustrl_ros.engine.scoring import Scorekeeper
from robustrl_ros.messages.serialised import Malformed
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import as_text, read_episodes
from robustrl_ros.results.manifest import Manifest, read_manifest
from robustrl_ros.results.provenance import describe

Row = dict[str, Any]


def _task_alone(resolved: Path) -> Plan:
    """So that a run can be scored where its policy's files are not."""
    scenario = load_scenario(resolved, [f"policy={EXPERT}"])
    scenario.policy, scenario.shifts, scenario.defenses, scenario.require = None, [], [], {}
    scenario.level = scenario.level_schedule = None
    scenario.task_options.pop("physics_step", None)  # it may suit the policy's rate alone
    return Runner.load(scenario).plan


def plan_and_manifest(bag: BagReader, scenario: str | None) -> tuple[Plan, Manifest]:
    if scenario:
        plan = Runner.load(load_scenario(scenario)).plan
        return plan, describe(plan, "ros", 1)
    if not all((bag.folder / name).is_file() for name in (store.MANIFEST, store.RESOLVED)):
        raise InputError(f"{bag.folder} is not the folder of a `run`; for a run's bag alone, give its --scenario")
    manifest = read_manifest(bag.folder)
    with reading_stored():
        return _task_alone(bag.folder / store.RESOLVED), manifest


def _sensor_frames(bag: BagReader, plan: Plan) -> Iterator[Recorded]:
    joints = plan.interface.observations.get("joint_position")
    frames = Frames("sensors", joints=joints.labels if joints else ())
    for message in bag:
        try:
            if (recorded := frames.add(*message)) and recorded.number("episode") >= 0:
                yield recorded
        except Malformed:
            continue  # its episode then misses a step


def _not_numbers(signals: Signals, first: Signals, plan: Plan) -> list[str]:
    """What a robot cannot know is NaN in every element, from an episode's first frame on. Any other NaN is damage."""
    if "stop_reason" in signals and signals["stop_reason"][0]:  # such a reading may be why it stopped
        return []
    floats = {name: x for name, x in signals.items() if x.dtype.kind == "f"}
    sensed = {*plan.interface.observations, "base_position"}
    unknown = {name for name in floats.keys() - {"joint_position"} if np.isnan(first.get(name, 0.0)).all()}
    return [n for n, x in floats.items() if np.isinf(x).any() or (n in sensed - unknown and np.isnan(x).any())]


def scored(bag: BagReader, plan: Plan, metrics: Collection[str]) -> Iterator[Row]:
    """A row for each whole episode. One with a step missing gets a warning, never a score."""
    keeper, name, trial = None, "", None
    first: Signals = {}
    for recorded in _sensor_frames(bag, plan):
        facts, step = recorded.facts, recorded.number("step")
        if step == 0 or facts["trial"] != trial:
            if keeper:
                bag.warnings.append(f"{name} is left out: it ends at step {keeper.steps}, before its last")
            keeper, trial, first = Scorekeeper(plan, 1, metrics), facts["trial"], recorded.frame.signals
            name = f"episode {facts['episode']} ({facts['condition']})"
        if keeper and step != keeper.steps + 1:
            bag.warnings.append(f"{name} is left out: step {keeper.steps + 1} is missing")
            keeper = None
        if keeper and (damaged := _not_numbers(recorded.frame.signals, first, plan)):
            bag.warnings.append(f"{name} is left out: {', '.join(damaged)} is NaN or infinite at step {step}")
            keeper = None
        if keeper is None:
            continue
        try:
            keeper.tally(recorded.frame)
            scores = keeper.scores([0])[0] if recorded.number("last") else None
        except KeyError as error:
            raise InputError(f"the bag's frames have no {error}, so it is not a run of {plan.scenario.task}") from None
        if scores:
            which = {key: facts[key] for key in ("condition", "episode", "trial")} | {"episode_seed": facts["seed"]}
            yield which | {"seed": plan.scenario.seed} | scores
            keeper = None
    if keeper:
        bag.warnings.append(f"{name} is left out: it ends at step {keeper.steps}, before its last")


def _same(written: str, value: Any) -> bool:
    if isinstance(value, float) and written:
        return math.isclose(float(written), value, rel_tol=1e-9, abs_tol=1e-12)
    return written == str(as_text("" if value is None else value))


def with_the_record(rows: list[Row], folder: Path, version: int, warnings: list[str]) -> tuple[list[Row], int]:
    """Add what only `episodes.csv` knows: doses, and the operator's marks and voids. Also, how many rows agree.

    `version` is the format of the results to be written. In the first, success had another meaning.
    """

    def key(row: Mapping[str, Any], by_trial: bool) -> tuple[str, ...]:
        return (row["condition"], row["episode"], *([row["trial"]] if by_trial else []))

    written, merged, agreeing = read_episodes(folder), [], 0
    by_trial = bool(written) and "trial" in written[0]
    record = {key(row, by_trial): row for row in written}
    voided = {key(row, True) for row in read_episodes(folder, store.VOIDED)}
    for row in (row for row in rows if key(row, True) not in voided):
        old = record.get(key(row, by_trial), {})
        if old.get("mark") or old.get("success") == "":  # the operator judged it, or it was a dry run
            row = row | {"success": old["success"]}
        elif version == 1:
            row = row | {"success": old.get("success", row.get("upright"))}
        differing = [name for name in row.keys() & old.keys() if not _same(old[name], row[name])]
        if differing:
            which = f"episode {row['episode']} ({row['condition']})"
            warnings.append(f"{which} differs from {store.EPISODES} in {', '.join(sorted(differing))}")
        agreeing += bool(old) and not differing
        merged.append({"training_seed": 0} | old | row)  # a bag does not say which
    found = {key(row, by_trial) for row in merged}
    if stops := [old for own, old in record.items() if own not in found and old.get("stop_reason")]:
        warnings.append(f"{len(stops)} episodes that ended in a stop are not whole in the bag, and stay failures")
    return merged + stops, agreeing
