"""`robustrl margins`: how much of each shift a policy can take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.units import measured_in, show
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.episodes import RATES, Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Files
from robustrl_ros.results.summary import Margin, Summary
from robustrl_ros.studies.execution.jobs import Case
from robustrl_ros.studies.execution.scheduling import JobGenerator, together
from robustrl_ros.studies.margins.axes import Direction, Directions, case_of, shifted
from robustrl_ros.studies.margins.bracket import Bracket
from robustrl_ros.studies.margins.sequential import STRIDE, SequentialTests
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.study import Study

BATCH = STRIDE // 2  # so that one axis keeps two cores busy
Share = Annotated[float, measured_in("ratio")]


class MarginSettings(Options):
    target: Share = Field(0.9, ge=0.1, le=0.99)  # the success rate
    confidence: Share = Field(0.95, ge=0.5, le=0.9999)
    steps: int = Field(40, ge=1, le=200)  # from neutral to an axis's end
    metric: Annotated[str, one_of("metric", "success", "upright")] | None = None

    def for_task(self, plan: Plan) -> MarginSettings:
        """With the `metric` settled: success, where the task has any."""
        lacking, falls = plan.task.why_missing("success"), "upright" in plan.metrics
        metric = self.metric or ("upright" if lacking and falls else "success")
        if metric == "upright" and not falls:
            raise InputError(f"{plan.scenario.task} has nothing that falls", "metric")
        if metric == "success" and lacking:
            raise InputError(f"a margin is of a success rate, and {lacking}", "task_options")
        return self.model_copy(update={"metric": metric})


class MarginStudy(Study):
    """A study that measures margins about one case."""

    def __init__(
        self, name: str, base: Case, seed: int, settings: MarginSettings, directions: Directions, definition: Json,
        others: Sequence[PolicyUnderTest] = (),
    ) -> None:  # fmt: skip
        self.base, self.seed, self.settings, self.directions = base, seed, settings, directions.found
        self.margins: dict[str, Margin] = {}
        stated = {"subject": base.subject.identity, "shifts": base.shifts, "defenses": base.defenses, "seed": seed}
        stated |= settings.model_dump() | {"axes": {each.name: each.end for each in self.directions}}
        super().__init__(name, list(dict.fromkeys([base.subject, *others])), stated | definition)
        self.metric = settings.metric or "success"
        self.judged = {RATES[self.metric]: Threshold(">=", settings.target)}
        self.manifest.left_out = directions.left_out
        self.manifest.policy = Files(name=base.subject.plan.source.name, sha256=base.subject.sha256["policy"])
        if base.shifts:
            labels = ", ".join(slot.label for slot in base.runner().plan.shifts)
            note = f"the scenario's shifts ({labels}) stay in force; an axis that varies one takes its place"
            self.manifest.notes.append(note)

    def understood(self) -> Iterator[str]:
        yield from (slot.understood() for slot in self.base.runner().plan.shifts)
        for each in self.directions:
            slots = self.base.subject.under([each.severity_axis.at(each.end)]).plan.shifts
            yield from (f"{each.name}, varied up to {slot.understood()}" for slot in slots)

    def _case_at(self, direction: Direction, grid: Sequence[float], place: int) -> JobGenerator[tuple[Case, list[str]]]:
        """The worst attack is chosen at the grid's end, its half, its quarter or its eighth: the next above `place`."""
        anchors = (math.ceil((len(grid) - 1) / share) for share in (8, 4, 2, 1))
        anchor = shifted(self.base, [(direction, grid[next(each for each in anchors if each >= place)])])
        case, notes = yield from self.with_worst_attack(anchor, self.seed, STRIDE)
        turned = case.shifts[-1] | {"severity": direction.severity_axis.at(grid[place])["severity"]}
        return Case(case.subject, [*case.shifts[:-1], turned], case.defenses), notes

    def measure(self, direction: Direction) -> JobGenerator[None]:
        grid, unit, used = direction.grid(self.settings.steps), direction.severity_axis.unit, 0
        bracket = Bracket(len(grid), self.settings.target, self.settings.confidence)
        rank = [each.name for each in self.directions].index(direction.name)

        def run(place: int, episodes: range) -> JobGenerator[int]:
            value, policy = grid[place], self.manifest.policy.name
            name = f"{direction.name} {show(value, unit)}"
            name = name if name not in self.cells or self.cells[name].rank[2] == place else f"{name} ({place})"
            cell = self.cell(name, (1, rank, place), policy=policy, shift=direction.name, severity=value, adaptive=True)
            case, cell.notes = yield from self._case_at(direction, grid, place)
            rows = yield from self.episodes(cell, case, [(self.seed, episode) for episode in episodes], BATCH)
            return sum(row[self.metric] or 0 for row in rows)

        asking = bracket.find()
        try:
            counts = next(asking)
            while True:
                generators = []
                for place, count in counts.items():  # no two episodes of an axis share a seed, so all are independent
                    generators.append(run(place, range(used, used := used + count)))
                counts = asking.send(dict(zip(counts, (yield from together(generators)), strict=True)))
        except StopIteration:
            holds, fails = (None if place is None else grid[place] for place in (bracket.holds, bracket.fails))
        self.margins[direction.name] = Margin(
            holds=holds, fails=fails, unit=unit, neutral=grid[0], end=grid[-1], places=len(grid), episodes=used
        )

    def add_findings(self, summary: Summary, table: Table) -> None:
        settings = self.settings
        summary.margins = {each.name: self.margins[each.name] for each in self.directions if each.name in self.margins}
        summary.metric, summary.target, summary.confidence = RATES[self.metric], settings.target, settings.confidence
        summary.fewest_to_hold = SequentialTests(settings.target, (1 - settings.confidence) / 2, above=True).fewest()
        limits = {name: {"holds": own.holds, "fails": own.fails} for name, own in summary.margins.items()}
        store.write_json(self.out / store.MARGINS, limits)


class Margins(MarginStudy):
    kind = "margins"

    def __init__(self, runner: Runner, axes: Sequence[str] = (), **stated: Any) -> None:
        base, scenario, settings = (
            case_of(runner),
            runner.plan.scenario,
            MarginSettings.build(stated).for_task(runner.plan),
        )
        super().__init__(f"{scenario.name}-margins", base, scenario.seed, settings, Directions(base, axes), {})

    def work(self) -> None:
        self.drive(map(self.measure, self.directions))
