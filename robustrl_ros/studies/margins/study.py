"""`robustrl margins`: how much of each shift a policy can take."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.units import measured_in, readable, show
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.episodes import RATES, Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.report.margins import estimate_in_words, margin_in_words
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Files
from robustrl_ros.results.summary import Margin, Summary
from robustrl_ros.runs.policy_views import SEEN_CHANNELS
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.scheduling import JobGenerator, together
from robustrl_ros.studies.margins.axes import Direction, Directions, case_of, shifted
from robustrl_ros.studies.margins.batching import batch_size, mixes_severities, sharing_batches
from robustrl_ros.studies.margins.bracket import Bracket
from robustrl_ros.studies.margins.estimate import FirstEstimate
from robustrl_ros.studies.margins.sequential import STRIDE
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.study import Numbers, RunningCell, Study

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


@dataclass(eq=False)
class _Search:
    """One direction's, as far as it has got."""

    direction: Direction
    grid: list[float]
    bracket: Bracket | FirstEstimate
    used: int = 0  # episodes

    def __post_init__(self) -> None:
        self._asking = self.bracket.find()
        self.counts = next(self._asking)  # the episodes that it wants next, by place. Empty once it is done

    def hear(self, successes: dict[int, int]) -> None:
        try:
            self.counts = self._asking.send(successes)
        except StopIteration:
            self.counts = {}

    def margin(self) -> Margin:
        grid, unit = self.grid, self.direction.severity_axis.unit
        holds, fails = (None if place is None else grid[place] for place in (self.bracket.holds, self.bracket.fails))
        return Margin(
            holds=holds, fails=fails, unit=unit, neutral=grid[0], end=grid[-1], places=len(grid), episodes=self.used
        )


class MarginStudy(Study):
    """A study that measures margins about one case."""

    verdicts: ClassVar[tuple[str, str]] = ("holds", "fails")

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

    def measure(self, directions: Sequence[Direction]) -> None:
        self.drive(itertools.starmap(self._measure, enumerate(sharing_batches(self.base, directions))))

    def views(self) -> dict[str, Case]:
        """Each margin that a camera or an instruction shows: where it holds, and where it fails."""
        cases = {}
        for each in self.directions:
            if each.severity_axis.shift["channel"] in SEEN_CHANNELS:
                own = self.margins[each.name]
                for verdict, value in zip(self.verdicts, (own.holds, own.fails), strict=True):
                    if value is not None and value != own.neutral:
                        caption = f"{each.name} {readable(value, own.unit)}: {verdict}"
                        cases[caption] = shifted(self.base, [(each, value)])
        return cases and {"nominal": self.base} | cases

    def _measure(self, number: int, group: Sequence[Direction]) -> JobGenerator[None]:
        """In rounds. Each has the episodes that every direction of the group asks for next."""
        runner = shifted(self.base, [(group[0], group[0].end)]).runner()
        mixes, size = mixes_severities(runner), batch_size(runner)
        searches = [_Search(each, grid := each.grid(self.settings.steps), self.bracket(len(grid))) for each in group]
        searches.sort(key=lambda search: self.directions.index(search.direction))
        while searches:
            asked = [(search, place) for search in searches for place in sorted(search.counts)]
            parts = yield from together([self._ask(search, place) for search, place in asked])
            answers: Sequence[Iterable[Row]]
            if mixes:
                answers = yield from self.mixed_episodes(number, parts, size)
            else:
                answers = yield from together([self.episodes(*part, size) for part in parts])
            successes = {at: sum(row[self.metric] or 0 for row in own) for at, own in zip(asked, answers, strict=True)}
            for search in searches:
                search.hear({place: successes[search, place] for place in search.counts})
                if not search.counts:
                    self._found(search.direction.name, search.margin())
            searches = [search for search in searches if search.counts]

    def bracket(self, places: int) -> Bracket | FirstEstimate:
        return Bracket(places, self.settings.target, self.settings.confidence)

    def _ask(self, search: _Search, place: int) -> JobGenerator[tuple[RunningCell, Case, Numbers]]:
        """No two episodes of an axis share a seed, so all are independent."""
        direction, value, first = search.direction, search.grid[place], search.used
        search.used += search.counts[place]
        numbers = [(self.seed, episode) for episode in range(first, search.used)]
        name = f"{direction.name} {show(value, direction.severity_axis.unit)}"
        name = name if name not in self.cells or self.cells[name].rank[2] == place else f"{name} ({place})"
        labels = {"policy": self.manifest.policy.name, "shift": direction.name, "severity": value, "adaptive": True}
        cell = self.cell(name, (1, self.directions.index(direction), place), **labels)
        case, cell.notes = yield from self._case_at(direction, search.grid, place)
        return cell, case, numbers

    def _found(self, name: str, margin: Margin) -> None:
        self.margins[name] = margin
        self.announce(f"[{len(self.margins)} of {len(self.directions)}] {self.in_words(name, margin)}")

    def in_words(self, name: str, margin: Margin) -> str:
        return margin_in_words(name, margin)

    def _in_order(self) -> dict[str, Margin]:
        return {each.name: self.margins[each.name] for each in self.directions if each.name in self.margins}

    def add_findings(self, summary: Summary, table: Table) -> None:
        settings, summary.margins = self.settings, self._in_order()
        summary.metric, summary.target, summary.confidence = RATES[self.metric], settings.target, settings.confidence
        limits = {name: {"holds": own.holds, "fails": own.fails} for name, own in summary.margins.items()}
        store.write_json(self.out / store.MARGINS, limits)


class Margins(MarginStudy):
    kind = "margins"
    marks: ClassVar[Json] = {}  # in its definition

    def __init__(self, runner: Runner, axes: Sequence[str] = (), **stated: Any) -> None:
        base, scenario, settings = (
            case_of(runner),
            runner.plan.scenario,
            MarginSettings.build(stated).for_task(runner.plan),
        )
        super().__init__(f"{scenario.name}-margins", base, scenario.seed, settings, Directions(base, axes), self.marks)

    def work(self) -> None:
        self.measure(self.directions)
        self.drive([self.keep_views(self.views(), self.seed)])


class QuickMargins(Margins):
    """Its findings are kept apart from `margins`, so that nothing can take them for shown."""

    marks: ClassVar[Json] = {"quick": True, "target": None, "confidence": None}
    verdicts = ("no failure seen", "first failure")

    def __init__(self, runner: Runner, axes: Sequence[str] = (), **stated: Any) -> None:
        for key in (key for key in ("target", "confidence") if stated.get(key) is not None):
            raise InputError("--quick only looks for the first failure, and shows no success rate", key)
        super().__init__(runner, axes, **stated)

    def bracket(self, places: int) -> FirstEstimate:
        return FirstEstimate(places)

    def in_words(self, name: str, margin: Margin) -> str:
        return estimate_in_words(name, margin)

    def add_findings(self, summary: Summary, table: Table) -> None:
        summary.first_estimates, summary.metric = self._in_order(), RATES[self.metric]
        seen = {name: {"no_failure_to": x.holds, "first_failure": x.fails} for name, x in self._in_order().items()}
        store.write_json(self.out / store.MARGINS, seen)
