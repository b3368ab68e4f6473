"""Any row of `episodes.csv`, again: in the batch that it ran in, so that its hash repeats."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.playback import record_playback
from robustrl_ros.engine.random_agent import FLOOR, random_rollout
from robustrl_ros.engine.rollout import Rollout
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.tracing import follow, trace_episode
from robustrl_ros.metrics.record import Json
from robustrl_ros.results import store
from robustrl_ros.results.batches import batch_of
from robustrl_ros.results.episode_file import as_text, each_episode, read_table
from robustrl_ros.results.manifest import Manifest
from robustrl_ros.results.playback_file import episode_to_play, write_playback
from robustrl_ros.results.summarising import worst_episodes
from robustrl_ros.results.summary import Summary
from robustrl_ros.runs.viewing import Watcher, check_watching
from robustrl_ros.studies.execution.cases import Case, MixedBatch
from robustrl_ros.studies.margins.axes import case_of
from robustrl_ros.studies.policy_under_test import PolicyUnderTest


def find_row(out: Path, manifest: Manifest, condition: str | None, wanted: Mapping[str, int | None]) -> int:
    """The number of the one row with these values."""
    name = condition and as_text(choose("condition", condition, manifest.conditions))
    stated = {key: str(value) for key, value in {"condition": name, **wanted}.items() if value is not None}
    found = [number for number, row in enumerate(each_episode(out), 1) if stated.items() <= row.items()]
    if len(found) != 1:
        some = f" (rows {', '.join(map(str, found[:8]))}{', …' * (len(found) > 8)})" * bool(found)
        raise InputError(f"{len(found)} episodes match{some}; give --row, or --condition, --episode and --seed")
    return found[0]


@dataclass
class Replay:
    row: dict[str, str]
    runner: Runner
    condition: Condition
    seeds: list[int]
    index: int  # of the episode, among them
    severities: Severities

    @classmethod
    def of(cls, out: Path, manifest: Manifest, number: int) -> Replay:
        row = next(itertools.islice(each_episode(out), number - 1, None), None)
        if row is None:
            raise InputError(f"{out / store.EPISODES} has {sum(1 for _ in each_episode(out))} episodes, not {number}")
        table = read_table(out, manifest)
        name = next(name for name, own in table.items() if number in own["row"])
        manifest.refuse_proxy(out)
        if manifest.own_nodes:
            raise InputError("a node of yours took part, which this cannot run again; its bag holds what happened")
        if not manifest.repeats:
            raise InputError("it ran in real time, which does not repeat; its bag holds what happened")
        if row["severity_changed"] == "1":
            raise InputError("a severity was set by hand during this run, so the episode does not repeat")
        seeds, index, varied = batch_of(manifest, table, number)
        if manifest.seeds:  # an interrupted run lacks the rows of some of the batch
            first, seed = int(row["batch_first"]), seeds[index]
            seeds = manifest.seeds[first : first + int(row["batch_size"])]
            index = seeds.index(seed)
        try:
            with reading_stored():
                batch = _of_study(manifest, name, row, varied) if manifest.cells else None
                runner = batch.runner if batch else _of_run(out, manifest, row)
        except RunError as error:
            raise InputError(str(error)) from None
        named = {} if manifest.cells else {each.name: each for each in runner.plan.conditions}
        condition = named.get(name, runner.plan.shifted)
        return cls(row | {"condition": name}, runner, condition, seeds, index, batch.severities if batch else {})

    def _rollout(self) -> Rollout:
        if self.row["condition"] == FLOOR:
            return random_rollout(self.runner, self.seeds)
        return self.runner.rollout(self.condition, self.seeds, self.severities)

    def case(self, manifest: Manifest) -> Case:
        """What this one episode ran under."""
        if manifest.cells:
            return _stored_case(manifest, self.row["condition"], self.row)
        whole, plan = case_of(self.runner), self.runner.plan
        shifts = [
            shift for shift, slot in zip(whole.shifts, plan.shifts, strict=True) if slot.label in self.condition.shifts
        ]
        return Case(whole.subject, shifts, whole.defenses if self.condition.defended else [])

    def trace(self) -> Json:
        return trace_episode(self._rollout(), self.index)

    def run(self, view: bool = False, video: Path | None = None) -> Row:
        check_watching(self.runner, view, video is not None)
        self.runner.plant.shown = self.index
        rollout, watcher = self._rollout(), Watcher(self.runner, view, video)
        try:
            for frame, row in follow(rollout, self.index):
                watcher.see(self.row["condition"], 0, int(frame.sampled[row]))
        finally:
            watcher.close()
        return rollout.rows[self.index]


def _stored_case(manifest: Manifest, name: str, row: Mapping[str, str]) -> Case:
    if not (cases := manifest.cells[name].cases):
        raise InputError(f"the run was killed before it noted what {name} ran under")
    case = cases.get(int(row["training_seed"])) or next(iter(cases.values()))
    stored = manifest.subjects[case.subject]
    return Case(PolicyUnderTest(stored.scenario, stored.sha256), case.shifts, case.defenses)


def _of_study(manifest: Manifest, name: str, row: Mapping[str, str], varied: Sequence[Json]) -> MixedBatch:
    case = _stored_case(manifest, name, row)
    return MixedBatch(Case(case.subject, case.shifts[:-1], case.defenses) if varied else case, varied)


def _of_run(out: Path, manifest: Manifest, row: Mapping[str, str]) -> Runner:
    scenario: Json = manifest.scenario | {"require": {}}
    if row.get("inference_ms"):  # a VLA was charged the times that were measured
        options = scenario.get("policy_options") or {}
        chunks: Json = next((own for key, own in options.items() if key.lower() == "chunks"), {})
        scenario["policy_options"] = options | {"chunks": chunks | {"replay": str(out.resolve())}}
    return PolicyUnderTest(scenario, manifest.hashes).runner


def add_traces(out: Path, manifest: Manifest, summary: Summary) -> None:
    """Give the summary's worst episodes the traces that they lack, by running them again."""
    summary.worst = summary.worst or worst_episodes(manifest, read_table(out, manifest))
    for episode in summary.worst:
        if not episode.trace:
            again = Replay.of(out, manifest, episode.row)
            if (trace := again.trace())["trajectory_hash"] != again.row["trajectory_hash"]:
                raise RunError(f"row {episode.row} does not repeat here; `robustrl replay` says more")
            episode.trace = trace


def add_playback(out: Path, manifest: Manifest, summary: Summary) -> None:
    if not (out / store.PLAYBACK).exists() and (worst := episode_to_play(manifest, summary)):
        again = Replay.of(out, manifest, worst.row)
        with reading_stored():
            runner = again.case(manifest).runner()
        write_playback(out, worst.row, record_playback(runner, runner.plan.shifted, again.seeds[again.index]))
