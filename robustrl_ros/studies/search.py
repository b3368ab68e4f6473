"""`robustrl search`: the mildest compound shift inside an envelope that makes a policy fail.

Mildness is the largest component, so raising the others to the same share costs nothing. The search therefore bisects
along that diagonal. Since a component may help the policy, it then tries each one reversed and removed.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.seeds import Purpose
from robustrl_ros.engine import scenario
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.results import store
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import Component, Failure, Margin, Summary, read_summary
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.resuming import differences, in_present_terms
from robustrl_ros.studies.execution.scheduling import JobGenerator, together
from robustrl_ros.studies.margins.axes import Direction, Directions, case_of, check_together, shifted
from robustrl_ros.studies.margins.batching import SMALL_BATCH
from robustrl_ros.studies.margins.sequential import Alternative, SequentialTests
from robustrl_ros.studies.margins.study import MarginSettings, MarginStudy
from robustrl_ros.studies.study import RunningCell

EPISODES = 2 * SMALL_BATCH  # at each point
PRECISION = 0.03  # of mildness
CONFIRMATIONS, RAISE = 6, 1.08  # attempts, and how much harsher each is than the last

Point = dict[str, float]
"""The value of each component that is in force, by its direction's name."""


class Harm(NamedTuple):
    """The larger, the more harm."""

    failures: float  # as a share
    loss: float  # less the mean return


class Search(MarginStudy):
    kind = "search"

    def __init__(self, runner: Runner, envelope: Sequence[str], known: Path | None = None, **given: Any) -> None:
        """`envelope` holds `AXIS=END`. `known` is a folder whose margins need not be measured again."""
        if not envelope:
            raise InputError("state the envelope, as in --axis action_delay=60ms --axis mass=1.3", "--axis")
        plan = runner.plan
        base, settings = case_of(runner), MarginSettings.build(given).for_task(plan)
        directions = Directions(base, envelope)
        with within("--axis"):
            check_together(base, directions.found)
        self.envelope = {each.name: each for each in directions.found}
        directions.found = [_whole(each) for each in directions.found]
        self.known = _known_margins(known, base, settings) if known else {}
        stated = {
            "envelope": {name: each.end for name, each in self.envelope.items()},
            "known": {name: own.as_json() for name, own in self.known.items()},
        }
        super().__init__(f"{plan.scenario.name}-search", base, plan.scenario.seed, settings, directions, stated)
        self.claims = SequentialTests(settings.target, 1 - settings.confidence)
        self.plain = min(3 * (1 - settings.target), 1 - settings.target / 2)  # failures that are quick to confirm
        self.seen: dict[tuple[Any, ...], Harm] = {}
        self.found: Failure | None = None

    def work(self) -> None:
        self.margins |= self.known
        self.measure([each for each in self.directions if each.name not in self.known])
        for name in list(self.envelope):
            if self.margins[name].holds in (None, self.margins[name].neutral):
                self.manifest.left_out.append(f"{name}: none of it was shown to be safe, so it has no margin")
                del self.envelope[name]
        if self.envelope:
            self.drive([self.find()])
        if self.found:
            self._save(self.found)
        views = self.views()
        if views and self.found:
            views["the failure that was found"] = next(iter(self.cells[self.found.condition].cases.values()))
        self.drive([self.keep_views(views, self.seed)])

    def share(self, name: str, value: float) -> float:
        margin = self.margins[name]
        assert margin.holds is not None
        return (value - margin.neutral) / (margin.holds - margin.neutral)

    def mildness(self, point: Point) -> float:
        return max((self.share(name, value) for name, value in point.items()), default=0.0)

    def diagonal(self, names: Sequence[str], share: float) -> Point:
        """Each component at that share of its margin, or at the envelope if that comes first."""
        point = {}
        for name in names:
            own, holds = self.envelope[name], self.margins[name].holds or 0.0
            value, grain = (
                own.neutral + min(share, self.share(name, own.end)) * (holds - own.neutral),
                own.severity_axis.grain,
            )
            value = (
                np.floor(value / grain + 1e-6) * grain if grain else own.neutral + float(f"{value - own.neutral:.3g}")
            )
            point[name] = own.end if self.share(name, value) > self.share(name, own.end) else float(f"{value:.9g}")
        return {name: value for name, value in point.items() if self.share(name, value)}

    def _case(self, point: Point) -> JobGenerator[Case]:
        case = shifted(self.base, [(own, point[name]) for name, own in self.envelope.items() if name in point])
        return (yield from self.with_worst_attack(case, self.seed, EPISODES))[0]

    def _cell(self, kind: str, number: int, point: Point, **labels: Any) -> RunningCell:
        stated: Json = {"policy": self.manifest.policy.name, "severity": self.mildness(point), "point": point}
        return self.cell(f"{kind} {number}", (2, kind == "confirmation", number), **stated, **labels)

    def look(self, point: Point, episodes: int = EPISODES) -> JobGenerator[Harm]:
        """Every point gets the same selection seeds, so that a difference between two is not one of luck."""
        key = tuple(sorted(point.items()))
        if key not in self.seen:
            self.seen[key] = Harm(0, 0)
            cell = self._cell("candidate", len(self.seen), point, selection=True)
            numbers, case = [(self.seed, episode) for episode in range(episodes)], (yield from self._case(point))
            rows = list((yield from self.episodes(cell, case, numbers, SMALL_BATCH, Purpose.SELECTION)))
            self.seen[key] = Harm(
                1 - float(np.mean([r[self.metric] or 0 for r in rows])), -float(np.mean([r["return"] for r in rows]))
            )
        return self.seen[key]

    def _fails(self, names: Sequence[str], share: float) -> JobGenerator[bool]:
        return (yield from self.look(self.diagonal(names, share))).failures >= self.plain

    def _bisect(self, names: Sequence[str], low: float, high: float) -> JobGenerator[float]:
        while high - low > PRECISION:
            middle = (low + high) / 2
            low, high = (low, middle) if (yield from self._fails(names, middle)) else (middle, high)
        return high

    def _redirect(self, names: list[str], share: float) -> JobGenerator[list[str]]:
        """Turn round or remove each component, where that does more harm."""
        for axis in dict.fromkeys(own.axis for own in self.envelope.values()):
            others = [name for name in names if self.envelope[name].axis != axis]
            sides = [[*others, name] for name, own in self.envelope.items() if own.axis == axis]
            seen = []
            for option in (options := [names, *sides, others]):
                seen.append((yield from self.look(self.diagonal(option, share))))
            names = options[seen.index(max(seen))]
        return names

    def find(self) -> JobGenerator[None]:
        names = list({own.axis: name for name, own in reversed(self.envelope.items())}.values())
        furthest = max(self.share(name, own.end) for name, own in self.envelope.items())
        share = min(furthest, 1.0)
        if not (yield from self._fails(names, share)):
            share = furthest
            names = yield from self._redirect(names, share)
            if not (yield from self._fails(names, share)):
                yield from self.confirm(self.diagonal(names, share))
                return
        share = yield from self._bisect(names, 0.0, share)
        names = yield from self._redirect(names, share)
        while share > PRECISION and (yield from self._fails(names, share - PRECISION)):
            share -= PRECISION
        without = yield from together([self.look(self.diagonal([*{*names} - {name}], share)) for name in names])
        for _, name in sorted(zip(without, names, strict=True), reverse=True):  # the one that matters least, first
            if len(names) > 1 and (yield from self._fails(rest := [each for each in names if each != name], share)):
                names = rest
        for point in {
            str(p): p for p in (self.diagonal(names, share * RAISE**k) for k in range(CONFIRMATIONS))
        }.values():
            if (yield from self.confirm(point)):
                return

    def confirm(self, point: Point) -> JobGenerator[bool]:
        """On seeds that nothing has used, at a batch of one, as the ROS graph would run it."""
        seed, case = self.seed + 1 + self.claims.losses, (yield from self._case(point))
        expected = Alternative.below(self.settings.target)
        cell, attempt = self._cell("confirmation", self.claims.losses + 1, point), self.claims.attempt(expected)
        used, failures = 0, 0
        try:
            count = next(attempt)
            while True:
                rows = yield from self.episodes(cell, case, [(seed, e) for e in range(used, used + count)], 1)
                successes = sum(row[self.metric] or 0 for row in rows)
                used, failures = used + count, failures + count - successes
                count = attempt.send(successes)
        except StopIteration as end:
            if not end.value:
                return False
        components = {
            name: Component(value=value, unit=self.margins[name].unit, share=self.share(name, value))
            for name, value in sorted(point.items())
        }
        self.found = Failure(
            mildness=self.mildness(point), components=components, condition=cell.name, seed=seed, episodes=used,
            failures=failures,
        )  # fmt: skip
        return True

    def _save(self, found: Failure) -> None:
        (case,) = self.cells[found.condition].cases.values()
        failing = {"format": scenario.FORMAT, "description": "The mildest failure that `robustrl search` found."}
        failing |= case.subject.scenario | {"shifts": list(case.shifts), "defenses": list(case.defenses)}
        ranges = {name: sorted([self.envelope[name].neutral, own.value]) for name, own in found.components.items()}
        randomisation = {
            "format": 1,
            "ranges": {
                self.envelope[name].axis: {"low": low, "high": high, "unit": self.margins[name].unit}
                for name, (low, high) in ranges.items()
            },
            "shifts": [_for_training(self.envelope[name].severity_axis.at(*ends)) for name, ends in ranges.items()],
        }
        store.write_yaml(self.out / store.FAILING, failing | {"episodes": found.episodes, "seed": found.seed})
        store.write_yaml(self.out / store.RANGES, randomisation)

    def add_findings(self, summary: Summary, table: Table) -> None:
        super().add_findings(summary, table)
        summary.found = self.found
        summary.search_episodes = sum(own.episodes for own in summary.conditions.values() if own.point is not None)


def _for_training(shift: Json) -> Json:
    """An environment cannot run the episodes that choose the worst attack."""
    return {key: value for key, value in shift.items() if (key, str(value).lower()) != ("attack", "worst")}


def _whole(direction: Direction) -> Direction:
    """A margin is the policy's own, so it is followed past the envelope."""
    end = max(direction.end, direction.usual_end, key=lambda value: abs(value - direction.neutral))
    return dataclasses.replace(direction, end=end)


def _known_margins(folder: Path, base: Case, settings: MarginSettings) -> dict[str, Margin]:
    manifest, margins = read_manifest(folder), read_summary(folder).margins
    manifest.refuse_quick(folder)
    stated = in_present_terms(manifest.definition, [base.subject]) | {"format": manifest.format}
    if not margins:
        raise InputError(f"{folder} holds no margins", "--margins")
    ours: Json = {"subject": base.subject.identity, "shifts": base.shifts, "defenses": base.defenses}
    ours |= {"target": settings.target, "metric": settings.metric, "format": store.FORMAT}
    if changes := list(differences({key: stated.get(key) for key in ours}, ours)):
        raise InputError(f"those in {folder} were measured on something else: {'; '.join(changes)}", "--margins")
    return margins
