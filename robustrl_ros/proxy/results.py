"""Which condition each of a benchmark's episodes runs under, and the results folder that pairs them."""

from __future__ import annotations

import textwrap
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.seeds import generator
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.proxy.planning import KEY, START
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import EpisodeWriter, columns, each_episode, read_episodes
from robustrl_ros.results.folder import claim, files_of, reopen
from robustrl_ros.results.manifest import PROXY, read_manifest, update_manifest
from robustrl_ros.results.provenance import describe
from robustrl_ros.runs.closing import conclude
from robustrl_ros.runs.policy_views import PolicyViews, view_step

STOPPED = "the proxy was stopped"
_MAY_DIFFER = ("description", "timeout", "require", "require_confidence")  # between a run and its resumption


@dataclass(frozen=True)
class Attempt:
    key: str  # the benchmark's own name for the episode
    condition: Condition
    seed: int
    counted: bool


def _check_same(out: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    keys = sorted((before.keys() | now.keys()) - {*_MAY_DIFFER})
    if changed := ["--to" if key == "policy" else key for key in keys if before.get(key) != now.get(key)]:
        raise InputError(
            f"{out} was begun with other settings ({', '.join(changed)}); choose another --out, or pass --overwrite"
        )


class Results:
    """An episode is shifted the first time that the benchmark runs it, and nominal the second. Threads share one."""

    def __init__(
        self, plan: Plan, out: Path | None, overwrite: bool, notes: Sequence[str], report: Callable[[str], None]
    ) -> None:
        self._plan, self._report, self._lock = plan, report, threading.Lock()
        self._order = list(dict.fromkeys([plan.shifted, *plan.conditions]))
        self.order = [each.name for each in self._order]
        manifest = self.manifest = describe(plan, PROXY, 1)
        manifest.seeds, manifest.extremes, manifest.assumptions = [], {}, list(notes)
        manifest.control_period = manifest.physics_step = None
        del manifest.scenario["episodes"]
        held, files = out and out.expanduser(), files_of("run")
        before = read_manifest(held) if held and not overwrite and (held / store.MANIFEST).exists() else None
        ours = bool(before and before.engine == PROXY)
        rows = read_episodes(held) if held and ours else []
        if held and before and rows:
            _check_same(held, before.scenario, manifest.scenario)
            manifest.started, manifest.resumed = before.started, [*before.resumed, manifest.started]
            manifest.lost = before.lost
            self.folder = reopen(held, files, carried=(store.EPISODES, store.FRAMES))
        else:  # until an episode has finished, a mistyped setting may be put right
            self.folder = claim(out, plan.scenario.name, overwrite or ours, files)
        self.out = self.folder.path
        manifest.write(self.out)
        self._writer = EpisodeWriter(self.out, columns(manifest), rows)
        self._numbers = {row[KEY]: int(row["episode"]) for row in rows}
        self._taken = {(row[KEY], row["condition"]) for row in rows}  # finished, or running
        self._running: set[Attempt] = set()
        self._counts = Counter(row["condition"] for row in rows)
        self._views: PolicyViews | None = None
        self._closed = False

    def begin(self, key: str, repeats: bool = True) -> Attempt:
        """Its seed follows from its name, so shards and twins agree. One that never `repeats` is given a number."""
        with self._lock:
            key = key if repeats else f"{len(self._numbers) + len(self._running)}: {key}"
            left = [each for each in self._order if (key, each.name) not in self._taken]
            seed = int(generator(self._plan.scenario.seed, key).integers(2**31))
            attempt = Attempt(key, (left or self._order)[0], seed, bool(left))
            if left:
                self._taken.add((key, attempt.condition.name))
                self._running.add(attempt)
            return attempt

    def see(self, attempt: Attempt, plan: Plan, step: int, frame: Frame, last: bool = False) -> None:
        if attempt.counted and (last or step == view_step(plan)):
            with self._lock:
                self._views = self._views or PolicyViews(plan, self.out)
                if not self._closed and frame.signals.keys() >= {*self._views.cameras}:
                    self._views.keep(attempt.condition.name, frame, step * plan.interface.period)

    def add(self, attempt: Attempt, scores: Mapping[str, Any]) -> None:
        name, shown = attempt.condition.name, textwrap.shorten(attempt.key, 70)
        with self._lock:
            if attempt not in self._running:
                self._report(f"not counted, since it has run under every condition: {shown}")
                return
            number = self._numbers.setdefault(attempt.key, len(self._numbers))
            row = {"condition": name, "training_seed": 0, "seed": self._plan.scenario.seed, "episode": number}
            row |= {"episode_seed": attempt.seed, "batch_first": number, "batch_size": 1, "severity_changed": 0}
            self._writer.add(row | {KEY: attempt.key} | dict(scores))
            self._running.remove(attempt)
            self._counts[name] += 1
            if self.manifest.lost.pop(f"{name}: {attempt.key}", None):
                update_manifest(self.out, lost=self.manifest.lost)
            outcome = {0: "failed", 1: "succeeded", None: "ended"}[scores["success"]]
            self._report(f"{name} {self._counts[name]}: {outcome} after {scores['steps']} steps. {shown}")

    def lose(self, attempt: Attempt, reason: str) -> None:
        """It is neither a success nor a failure. The next time that the benchmark runs it, it has this condition."""
        with self._lock:
            if attempt in self._running:
                self._running.remove(attempt)
                self._taken.remove((attempt.key, attempt.condition.name))
                self.manifest.lost.pop(name := f"{attempt.condition.name}: {attempt.key}", None)
                self.manifest.lost[name] = reason
                update_manifest(self.out, lost=self.manifest.lost)

    def close(self, reason: str = "") -> int:
        """Returns the exit status. `reason` is why the proxy could not go on."""
        for attempt in list(self._running):
            self.lose(attempt, STOPPED)
        with self._lock, self.folder:
            self._closed, why = True, [*self.manifest.lost.values()]
            lost = [
                f"episodes that have no result: {len(why)}. In the last, {each}. The figures leave them out. To "
                "finish them, start the proxy with the same --out, and run the benchmark again"
                for each in why[-1:]
            ]
            if reason or {*why} - {STOPPED}:
                update_manifest(self.out, notes=self._doubts())
                return conclude(self.out, "failed", reason or lost[0])
            update_manifest(self.out, notes=lost + self._doubts())
            return conclude(self.out, "interrupted" if lost else "done")

    def _doubts(self) -> list[str]:
        starts = defaultdict[str, list[str]](list)
        for row in (row for row in each_episode(self.out) if row["success"]):
            starts[row[KEY]].append(row[START])
        counts = {
            "episodes that lack a twin, since the benchmark has not run them once for each condition": sum(
                len(own) < len(self._order) for own in starts.values()
            ),
            "twins that began in different states, so check that each pass ran the same benchmark": sum(
                len({*own}) > 1 for own in starts.values()
            ),
        }
        counts["episodes whose success the benchmark did not tell"] = sum(
            not row["success"] for row in each_episode(self.out)
        )
        return [f"{what}: {count}" for what, count in counts.items() if count]
