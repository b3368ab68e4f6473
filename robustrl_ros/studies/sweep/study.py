"""`robustrl sweep`: every policy of a suite, under every shift and defense."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.seeds import MAX_EPISODES, Purpose, episode_seed
from robustrl_ros.metrics.episodes import Episodes, Table, episodes_of
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import Claim
from robustrl_ros.results.manifest import NONE
from robustrl_ros.results.summary import Summary
from robustrl_ros.runs.policy_views import SEEN_CHANNELS
from robustrl_ros.runs.sample_size import PILOT, claims_of, enough_for
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.jobs import Job
from robustrl_ros.studies.execution.scheduling import JobGenerator
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.severity_axis import unlisted
from robustrl_ros.studies.study import RunningCell, Study
from robustrl_ros.studies.sweep.policies import LoadedPolicy, load_policies
from robustrl_ros.studies.sweep.retention import summarise_retention
from robustrl_ros.studies.sweep.scores import known_range
from robustrl_ros.studies.sweep.shifts import SeverityPoint, ShiftSeries, SuiteShifts
from robustrl_ros.studies.sweep.suite import Suite
from robustrl_ros.studies.sweep.summary import add_scores
from robustrl_ros.studies.sweep.tuning import Stack, candidates
from robustrl_ros.tasks.base import Scoring

MAX_CONDITIONS = 20_000
MAX_TOTAL = 5_000_000  # episodes
FLOOR_EPISODES = 32
_OF_SUBJECTS = ("task_options", "task", "robot", "safety", "node_options", "clock", "timeout")  # a suite's keys


class Sweep(Study):
    kind = "sweep"

    def __init__(self, suite: Suite, task: Scoring | None = None) -> None:
        """Raises `InputError` for whatever is wrong with any condition, before the first is run."""
        self.suite = suite
        with suite.document.placing():
            self.policies = load_policies(suite, task)
            self.defenses = candidates(suite.defenses, suite.tuning.trials)
            self.shifts = {name: SuiteShifts(own.first, suite.shifts) for name, own in self.policies.items()}
            subjects = [subject for own in self.policies.values() for subject in own.subjects.values()]
            super().__init__(Path(suite.document.name).stem or "sweep", subjects, self._definition())
            self._check()
        manifest = self.manifest
        manifest.description = suite.description
        manifest.policies = {name: self._describe_policy(own) for name, own in self.policies.items()}
        self.require(subjects[0].plan.requirements)
        manifest.episodes = suite.episodes  # of each seed
        for name, own in self.policies.items():
            manifest.notes += own.notes
            manifest.left_out += [f"{why} ({name})" for why in dict.fromkeys(self.shifts[name].left_out)]

    def _definition(self) -> Json:
        stated = self.suite.model_dump(mode="json", exclude={"description", "policies", *_OF_SUBJECTS})
        policies = {
            name: {
                "base": own.entry.base,
                "method": own.entry.method,
                "checkpoints": [subject.identity for subject in own.subjects.values()],
            }
            for name, own in self.policies.items()
        }
        return stated | {"policies": policies} | ({"episodes": None} if self._chooses_episodes() else {})

    def meaning(self, key: str, definition: Json, subject: PolicyUnderTest) -> object:
        if key == "defenses":
            tried = candidates(definition[key], definition["tuning"]["trials"])
            return [(name, list(map(subject.defense_values, stacks))) for name, stacks in tried.items()]
        return [
            (dataclasses.replace(series, points=[]), point.label, point.quartile, subject.shift_values(point.shifts))
            for series in SuiteShifts(subject, definition[key]).found.values()
            for point in series.points
        ]

    def _chooses_episodes(self) -> bool:
        return bool(self.suite.require) and "episodes" not in self.suite.model_fields_set

    def understood(self) -> Iterator[str]:
        for name, own in self.policies.items():
            for series, point in self._points(name):
                yield from (f"{series.name}: {slot.understood()}" for slot in own.first.under(point.shifts).plan.shifts)

    def _describe_policy(self, own: LoadedPolicy) -> Json:
        stated = self.suite.score_range
        return {
            "task": own.first.identity["task"],
            "base": own.entry.base,
            "method": own.entry.method,
            "checkpoints": {str(seed): [s.scenario["policy"], own.picks[seed]] for seed, s in own.subjects.items()},
            "score_range": {"low": stated[0], "high": stated[1], "from": "the suite"}
            if stated
            else known_range(own.first.plan),
            "families": {
                name: {key: x for key, x in vars(series).items() if key != "points"}
                | {"rungs": [r.label for r in series.points]}
                for name, series in self.shifts[own.name].found.items()
            },
            "tuning": {},
        }

    def _points(self, policy: str) -> list[tuple[ShiftSeries, SeverityPoint]]:
        return [(series, point) for series in self.shifts[policy].found.values() for point in series.points]

    def _check(self) -> None:
        suite = self.suite
        if suite.shifts and not any(own.found for own in self.shifts.values()):
            reasons = "; ".join(next(iter(self.shifts.values())).left_out)
            raise InputError(f"none of them applies here ({reasons})", "shifts")
        counts = {name: (len(self._points(name)) + 1) * len(self.defenses) for name in self.policies}
        each = len(suite.seeds) * suite.episodes
        self.total = sum(counts[name] * len(own.subjects) * each for name, own in self.policies.items())
        if sum(counts.values()) > MAX_CONDITIONS or self.total > MAX_TOTAL:
            raise InputError(
                f"this asks for {sum(counts.values()):,} conditions and {self.total:,} episodes; the limits are "
                f"{MAX_CONDITIONS:,} and {MAX_TOTAL:,}"
            )
        most = suite.episodes * max(len(own.subjects) for own in self.policies.values())
        if (
            len({episode_seed(seed, episode) for seed in suite.seeds for episode in range(most)})
            < len(suite.seeds) * most
        ):
            raise InputError("two of them give the same episodes", "seeds")
        for own, (defense, settings) in itertools.product(self.policies.values(), self.defenses.items()):
            with within("defenses", defense), unlisted():
                for stack in settings:
                    own.first.under(defenses=stack)
                for series in self.shifts[own.name].found.values():
                    own.first.under(series.points[-1].shifts, settings[0])
            if len(settings) > 1:
                self.total += len(settings) * len(self._probes(own.name)) * len(own.subjects) * suite.tuning.episodes
        for index, own in enumerate(self.policies.values()):
            for rank, defense in enumerate(self.defenses):
                self._add_cells(own.name, defense, (index, rank))
        if self._chooses_episodes():
            self.total = None
        if len(self.cells) < sum(counts.values()):
            raise InputError("the names of its policies, shifts and defenses run together; change one")

    def _name(self, policy: str, defense: str, shift: str = "nominal") -> str:
        return f"{policy}/" * (len(self.policies) > 1) + shift + f"+{defense}" * (defense != NONE)

    def _add_cells(self, policy: str, defense: str, rank: tuple[int, int]) -> None:
        twin = self._name(policy, defense)
        shared = {"policy": policy, "defense": defense}
        unshifted = dict.fromkeys(("shift", "severity", "rung", "quartile"))
        self.cell(twin, (*rank, 0), **shared, **unshifted, twin=self._name(policy, NONE) if defense != NONE else None)
        for place, (series, point) in enumerate(self._points(policy), 1):
            label = series.name if point.label in ("all", series.name) else f"{series.name} {point.label}"
            self.cell(
                self._name(policy, defense, label), (*rank, place), **shared, shift=series.name, twin=twin,
                severity=point.value, rung=point.label, quartile=point.quartile, distance=point.distance,
            )  # fmt: skip

    def work(self) -> None:
        pairs = list(itertools.product(self.policies.values(), self.defenses))
        tuned = self.drive(self._tune(own, defense) for own, defense in pairs)
        stacks = {(own.name, defense): stack for (own, defense), stack in zip(pairs, tuned, strict=True)}
        if self._chooses_episodes():
            self._choose_episodes(stacks)
        self.drive(self._generators(stacks))
        self.drive([self._policy_views()])

    def _choose_episodes(self, stacks: dict[tuple[str, str], Stack]) -> None:
        """From a pilot of each policy's first checkpoint."""
        suite, cells = self.suite, [cell for cell in self.cells.values() if not cell.labels.selection]
        pilots = dict(zip(cells, self.drive(self._pilot(cell, stacks) for cell in cells), strict=True))
        needed = enough_for(self.pilot_claims(pilots), suite.require_confidence)
        counts = [len(own.subjects) for own in self.policies.values()]
        chosen = min(
            max(math.ceil(needed / len(suite.seeds) / min(counts)), suite.episodes), MAX_EPISODES // max(counts)
        )
        self.manifest.episodes = chosen
        self.manifest.notes.append(f"`episodes` is not given, so it takes {chosen} of each seed for its verdicts")

    def _pilot(self, cell: RunningCell, stacks: dict[tuple[str, str], Stack]) -> JobGenerator[Episodes]:
        policy, seed = cell.labels.policy, self.suite.seeds[0]
        shifts = [[], *(point.shifts for _, point in self._points(policy))][cell.rank[2]]
        case = Case(self.policies[policy].first, shifts, stacks[policy, cell.labels.defense])
        case, _ = yield from self.with_worst_attack(case, seed, PILOT)
        (rows,) = yield from self.answers([Job(case, [episode_seed(seed, e, Purpose.SELECTION) for e in range(PILOT)])])
        return episodes_of(case.subject.plan, rows)

    def pilot_claims(self, pilots: Mapping[RunningCell, Episodes]) -> list[Claim]:
        judged = (own for cell, own in pilots.items() if cell.labels.shift or not self.suite.shifts)
        return [claim for own in judged for claim in claims_of(self.judged, own)]

    def _policy_views(self) -> JobGenerator[None]:
        """A frame at each severity of the shifts that a camera or an instruction shows, and of their twins."""
        cases = {name: next(iter(c.cases.values())) for name, c in self.cells.items() if not c.labels.selection}
        seen = [name for name, case in cases.items() if any(x["channel"] in SEEN_CHANNELS for x in case.shifts)]
        names = list(dict.fromkeys(each for name in seen for each in (self.cells[name].labels.twin or name, name)))
        yield from self.keep_views({name: cases[name] for name in names}, self.suite.seeds[0])

    def _generators(self, stacks: dict[tuple[str, str], Stack]) -> Iterator[JobGenerator[None]]:
        points = {name: [[], *(point.shifts for _, point in self._points(name))] for name in self.policies}
        for own in self.policies.values():
            if self.manifest.policies[own.name]["score_range"] is None:
                yield self._floor(own)
            cells = [c for c in self.cells.values() if c.labels.policy == own.name and not c.labels.selection]
            for (place, (seed, subject)), cell in itertools.product(enumerate(own.subjects.items()), cells):
                case = Case(subject, points[own.name][cell.rank[2]], stacks[own.name, cell.labels.defense])
                yield self._measure(cell, case, seed, place)

    def _measure(self, cell: RunningCell, case: Case, training_seed: int, place: int) -> JobGenerator[None]:
        """Each checkpoint has episodes of its own, so that their means are independent."""
        suite, count = self.suite, self.manifest.episodes or 0
        episodes = range(place * count, (place + 1) * count)
        numbers = [(seed, episode) for seed in suite.seeds for episode in episodes]
        case, notes = yield from self.with_worst_attack(case, suite.seeds[0], len(numbers))
        cell.notes += notes
        yield from self.episodes(cell, case, numbers, suite.batch, training_seed=training_seed)

    def _floor(self, own: LoadedPolicy) -> JobGenerator[None]:
        seeds = [episode_seed(0, episode, Purpose.CALIBRATION) for episode in range(FLOOR_EPISODES)]
        (rows,) = yield from self.answers([Job(Case(own.first), seeds, "random_actions")])
        self.manifest.policies[own.name]["random_actions"] = float(np.mean([row["return"] for row in rows]))

    def _probes(self, policy: str) -> dict[str, list[Json]]:
        """What a defense is tuned on: nominal, and the middle severity of each shift."""
        scored = [series for series in self.shifts[policy].found.values() if series.scored]
        middles = [
            sorted(series.points, key=lambda point: point.distance)[len(series.points) // 2] for series in scored
        ]
        return {"nominal": [], **{f"{f.name} {r.label}": r.shifts for f, r in zip(scored, middles, strict=True)}}

    def _tune(self, own: LoadedPolicy, defense: str) -> JobGenerator[Stack]:
        settings, seed, count = self.defenses[defense], self.suite.seeds[0], self.suite.tuning.episodes
        if len(settings) == 1:
            return settings[0]
        numbers, scores = [(seed, episode) for episode in range(count)], []
        rank = (len(self.policies), list(self.policies).index(own.name), list(self.defenses).index(defense))
        for trial, stack in enumerate(settings):
            returns = []
            for place, (probe, shifts) in enumerate(self._probes(own.name).items()):
                name = f"{self._name(own.name, defense, probe)} (tuning {trial + 1})"
                cell = self.cell(name, (*rank, trial, place), policy=own.name, defense=defense, selection=True)
                for training_seed, subject in own.subjects.items():
                    case, _ = yield from self.with_worst_attack(Case(subject, shifts, stack), seed, count)
                    rows = yield from self.episodes(
                        cell, case, numbers, self.suite.batch, Purpose.SELECTION, training_seed
                    )
                    returns += [row["return"] for row in rows]
            scores.append(float(np.mean(returns)))
        best = int(np.argmax(scores))
        self.manifest.policies[own.name]["tuning"][defense] = {"settings": settings, "returns": scores, "best": best}
        return settings[best]

    def add_findings(self, summary: Summary, table: Table) -> None:
        add_scores(summary, self.manifest, table)
        if published := self.manifest.definition["published"]:
            summary.retention = summarise_retention(published, summary.conditions, table)
