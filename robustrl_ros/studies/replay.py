"""Any row of `episodes.csv`, again: in the batch that it ran in, so that its hash repeats."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.stored import reading_stored
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.random_agent import FLOOR, random_rollout
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.engine.tracing import follow, trace_episode
from robustrl_ros.metrics.episodes import read_table, worst_episodes
from robustrl_ros.results import provenance, store
from robustrl_ros.runs.viewing import Watcher, check_watching
from robustrl_ros.studies.subjects import Json, Subject


def find_row(out: Path, manifest: Json, condition: str | None, wanted: Mapping[str, int | None]) -> int:
    """The number of the one row with these values."""
    name = condition and store.as_text(choose("condition", condition, manifest["conditions"]))
    stated = {key: str(value) for key, value in {"condition": name, **wanted}.items() if value is not None}
    found = [number for number, row in enumerate(store.each_episode(out), 1) if stated.items() <= row.items()]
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

    @classmethod
    def of(cls, out: Path, manifest: Json, number: int) -> Replay:
        row = next(itertools.islice(store.each_episode(out), number - 1, None), None)
        if row is None:
            raise InputError(
                f"{out / store.EPISODES} has {sum(1 for _ in store.each_episode(out))} episodes, not {number}"
            )
        table = read_table(out, manifest)
        name = next(name for name, own in table.items() if number in own["row"])
        if manifest["robot"] != "simulated" or manifest.get("scenario", {}).get("clock") == "realtime":
            raise InputError("it ran in real time, which does not repeat; its bag holds what happened")
        if row["severity_changed"] == "1":
            raise InputError("a severity was set by hand during this run, so the episode does not repeat")
        seeds, index = table[name].batch_of(number)
        if "seeds" in manifest:  # an interrupted run lacks the rows of some of the batch
            first, seed = int(row["batch_first"]), seeds[index]
            seeds = manifest["seeds"][first : first + int(row["batch_size"])]
            index = seeds.index(seed)
        if row.get("inference_ms"):  # a VLA was charged the times that were measured
            options = manifest["scenario"].get("policy_options") or {}
            chunks: Json = next((own for key, own in options.items() if key.lower() == "chunks"), {})
            options = options | {"chunks": chunks | {"replay": str(out.resolve())}}
            manifest = manifest | {"scenario": manifest["scenario"] | {"policy_options": options}}
        try:
            with reading_stored():
                runner = _RUNNERS.get(store.kind_of(manifest), _of_study)(manifest, name, row)
        except RunError as error:
            raise InputError(str(error)) from None
        own = next(
            (each for each in runner.plan.conditions if each.name == name and store.kind_of(manifest) == "run"), None
        )
        return cls(row | {"condition": name}, runner, own or runner.plan.shifted, seeds, index)

    def trace(self) -> Json:
        return trace_episode(self.runner, self.condition, self.seeds, self.index)

    def run(self, view: bool = False, video: Path | None = None) -> Row:
        check_watching(self.runner, view, video is not None)
        self.runner.plant.shown = self.index
        floor = self.row["condition"] == FLOOR
        rollout = random_rollout(self.runner, self.seeds) if floor else self.runner.rollout(self.condition, self.seeds)
        watcher = Watcher(self.runner, view, video)
        try:
            for frame, row in follow(rollout, self.index):
                watcher.see(self.row["condition"], 0, int(frame.sampled[row]))
        finally:
            watcher.close()
        return rollout.rows[self.index]


def _of_study(manifest: Json, name: str, row: Mapping[str, str]) -> Runner:
    case = manifest["cells"][name]["cases"][row["training_seed"]]
    return Subject(**manifest["subjects"][case["subject"]]).under(case["shifts"], case["defenses"])


def _of_run(manifest: Json, name: str = "", row: Mapping[str, str] | None = None) -> Runner:
    runner = Runner.load(Scenario.build(manifest["scenario"] | {"require": {}}))
    stored: dict[str, Any] = {
        part: manifest[part]["sha256"] for part in ("policy", "model", "plugins") if part in manifest
    }
    for part, names in provenance.changed_files(stored, runner.plan).items():
        raise InputError(f"the {part} files have changed since this ran: {', '.join(names)}")
    return runner


def _of_eval(manifest: Json, name: str, row: Mapping[str, str]) -> Runner:
    stack = manifest["defenses"].get(row["defense"], {})
    defenses = [options | {"name": re.sub(r"_\d+$", "", label)} for label, options in stack.items()]
    shifts = [manifest["attacks"][name]] if name in manifest["attacks"] else []
    return Subject.of(_of_run(manifest)).under(shifts, defenses)


_RUNNERS = {"run": _of_run, "eval": _of_eval}


def add_traces(out: Path, manifest: Json, summary: Json) -> None:
    """Give the summary's worst episodes the traces that they lack, by running them again."""
    if "worst" not in summary and "conditions" in manifest:
        summary["worst"] = worst_episodes(
            {name: own for name, own in read_table(out, manifest).items() if name != FLOOR}
        )
    for episode in summary.get("worst", ()):
        if "trace" not in episode:
            again = Replay.of(out, manifest, episode["row"])
            if (trace := again.trace())["trajectory_hash"] != again.row["trajectory_hash"]:
                raise RunError(f"row {episode['row']} does not repeat here; `robustrl replay` says more")
            episode["trace"] = trace
