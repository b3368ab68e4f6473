"""What every study shares: a results folder that can be resumed, and conditions whose episodes are jobs."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.units import readable
from robustrl_ros.engine.loop import Row
from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.policies.node import UNREPEATABLE
from robustrl_ros.report.publishing import publish
from robustrl_ros.results import provenance, store
from robustrl_ros.results.batches import batch_of
from robustrl_ros.results.episode_file import as_cells, columns, write_episodes
from robustrl_ros.results.folder import claim, files_of, reopen
from robustrl_ros.results.manifest import Cell, Labels, Manifest, StoredCase, read_manifest
from robustrl_ros.results.playback_file import episode_to_play, write_playback
from robustrl_ros.results.summarising import summarise
from robustrl_ros.results.summary import Summary, WorstEpisode, read_summary
from robustrl_ros.runs.briefing import note_doubts
from robustrl_ros.runs.policy_views import MAX_VIEWS, write_views
from robustrl_ros.runs.worst_attack import SELECTION_EPISODES, Requirements, is_worst, strongest_unless_named
from robustrl_ros.shifts.named_files import named_files
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.jobs import Job
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.execution.resuming import check_repeats, check_same_study
from robustrl_ros.studies.execution.scheduling import JobGenerator, drive
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json

_T = TypeVar("_T")

Numbers = Sequence[tuple[int, int]]
"""Episodes, each as its seed and its number."""


class Share(NamedTuple):
    """The episodes that a condition has in one batch."""

    key: str  # of the job
    numbers: Numbers
    purpose: Purpose
    first: int  # the episodes that its condition, or its group of conditions, had before this batch
    size: int  # of the whole batch
    offset: int = 0  # of these episodes in the batch


@dataclass(eq=False)
class RunningCell:
    """A condition, with the jobs that it has so far. They are written in the order of `rank`, not as they ran."""

    name: str
    rank: tuple[int, ...]
    labels: Labels
    cases: dict[int, Case] = field(default_factory=dict)  # by training seed
    batches: dict[int, list[Share]] = field(default_factory=dict)  # by training seed
    notes: list[str] = field(default_factory=list)
    batch_group: int | None = None


def _widest(extremes: Sequence[Json]) -> Json:
    """Of the tasks that a study's policies run on."""
    ends = {name: [own[name] for own in extremes if name in own] for own in extremes for name in own}
    return {
        name: (min(low for low, _ in own), None if any(high is None for _, high in own) else max(h for _, h in own))
        for name, own in ends.items()
    }


class Study:
    """A subclass checks its input when it is built, and writes `understood`, `work` and `add_findings`."""

    kind: ClassVar[str]
    label_columns: ClassVar[tuple[str, ...]] = ("policy", "shift", "severity", "defense")  # of `episodes.csv`
    traces: ClassVar[bool] = True  # whether it runs its worst episodes again, to draw them
    total: int | None = None  # episodes, where that is known beforehand
    concluded = False  # whether its summary is on disk

    def __init__(self, name: str, subjects: Sequence[PolicyUnderTest], definition: Json) -> None:
        """`definition` is all that the results depend on. A folder resumes only under the same one."""
        self.name, self.subjects, self.cells = name, list(subjects), dict[str, RunningCell]()
        self._severities: dict[str, Json] = {}
        self._started = Counter[int]()  # episodes, by the group of conditions that shares batches
        definition = json.loads(json.dumps(definition))
        if networks := named_files(definition.get("shifts")):
            definition["attackers"] = [provenance.fingerprint([network]) for network in networks]
        firsts: dict[str, PolicyUnderTest] = {}
        for subject in subjects:
            firsts.setdefault(str([subject.scenario["policy"], subject.sha256["policy"]]), subject)
        self.manifest = Manifest.begin(
            self.kind, name, definition=definition, subjects=[subject.stored() for subject in subjects],
            logs=list({name: 0 for subject in subjects for name in subject.plan.logs}),
            metrics={name: unit for subject in subjects for name, unit in subject.plan.metrics.items()},
            extremes=_widest([subject.plan.extremes for subject in subjects]),
        )  # fmt: skip
        if any(subject.plan.node for subject in subjects):
            self.manifest.robot, self.manifest.engine = "emulated", "stand-in"
            self.manifest.notes.append(UNREPEATABLE)
        note_doubts(self.manifest, [subject.runner for subject in firsts.values()])
        self.judged: Requirements = {}  # what `attack: worst` is chosen by

    def understood(self) -> Iterator[str]:
        """A line for each shift that it will run."""
        raise NotImplementedError

    def work(self) -> None:
        raise NotImplementedError

    def add_findings(self, summary: Summary, table: Table) -> None:
        """Its own part of `summary.json`, from the episodes that gave the common part."""

    def meaning(self, key: str, definition: Json, subject: PolicyUnderTest) -> object:
        """What the `shifts` or the `defenses` of a definition come to, however they were typed."""
        return subject.shift_values(definition[key]) if key == "shifts" else subject.defense_values(definition[key])

    def require(self, requirements: Requirements) -> None:
        self.judged = requirements
        self.manifest.require = {name: (own.comparison, own.value) for name, own in requirements.items()}

    @contextlib.contextmanager
    def open(self, out: Path | None, overwrite: bool = False, resume: bool = True) -> Iterator[Path]:
        """Hold a new folder, or one that this same study has begun in."""
        held, files = out.expanduser() if out else None, files_of(self.kind)
        if held and resume and not overwrite and (held / store.JOURNAL).exists():
            before = read_manifest(held)
            check_same_study(held, before, self.manifest, self.subjects, self.meaning)
            for subject in self.subjects:
                subject.take_key_from(before.subjects)
            self.manifest.subjects = [subject.stored() for subject in self.subjects]
            self.manifest.started, folder = before.started, reopen(held, files)
        else:
            folder = claim(out, self.name, overwrite, files)
        with folder:
            self.out = folder.path
            if not (self.out / store.MANIFEST).exists():
                self.manifest.write(self.out)
            with contextlib.closing(Journal(self.out / store.JOURNAL)) as self.journal:
                yield self.out

    def run(
        self, workers: Workers, watch: Callable[[Job, bool], None] = lambda *_: None,
        announce: Callable[[str], None] = lambda _: None,
    ) -> Summary:  # fmt: skip
        """Returns the summary. A run that is cut short writes what had finished, and raises.

        `announce` hears of each finding that is known before the end.
        """
        self._workers, self._watch, self.announce = workers, watch, announce
        check_repeats(self.out, self.subjects, self.journal, workers)
        try:
            self.work()
            self.manifest.status = "done"
            summary = self._conclude()
        except (Exception, KeyboardInterrupt) as error:
            workers.close()
            self.manifest.status = "failed" if isinstance(error, Exception) else "interrupted"
            self.manifest.reason = str(error)
            self._conclude()
            raise
        if summary.status == "failed":  # in a metric
            raise RunError(summary.reason)
        return summary

    def run_here(self, out: str | Path | None, overwrite: bool) -> Summary:
        """For the Python API: in this process, and leaving no files unless there is an `out`."""
        with tempfile.TemporaryDirectory() as scratch, self.open(Path(out or scratch), overwrite, resume=False):
            try:
                return self.run(Workers())
            finally:
                if out and self.concluded:
                    publish(self.out, self.manifest, read_summary(self.out))

    def drive(self, generators: Iterable[JobGenerator[_T]]) -> list[_T]:
        return drive(generators, self._workers, self.journal, self._watch)

    def cell(self, name: str, rank: tuple[int, ...], **labels: Any) -> RunningCell:
        return self.cells.setdefault(name, RunningCell(name, rank, Labels(**labels)))

    def answers(self, jobs: Sequence[Job]) -> JobGenerator[list[Any]]:
        yield jobs
        return [self.journal[job.key] for job in jobs]

    def keep_views(self, cases: Mapping[str, Case], seed: int) -> JobGenerator[None]:
        """For the report: what the policy was shown in the seed's first episode under each case, by its caption."""
        if jobs := [Job(case, [episode_seed(seed, 0)], "glimpse") for case in cases.values()][:MAX_VIEWS]:
            write_views(self.out, dict(zip(cases, (yield from self.answers(jobs)), strict=False)))

    def with_worst_attack(self, case: Case, seed: int, episodes: int) -> JobGenerator[tuple[Case, list[str]]]:
        """`case` with the strongest attack in place of `worst` or of none, and what to tell the user of that choice."""
        specs = [strongest_unless_named(ShiftSpec.build(dict(shift))) for shift in case.shifts]
        if not any(map(is_worst, specs)):
            return case, []
        case = Case(case.subject, as_json(specs), case.defenses)
        count = min(max(episodes, SELECTION_EPISODES[0]), SELECTION_EPISODES[1])
        seeds = [episode_seed(seed, episode, Purpose.SELECTION) for episode in range(count)]
        (choice,) = yield from self.answers([Job(case, seeds, "worst", judged=self.judged)])
        return Case(case.subject, choice["shifts"], case.defenses), [n.partition(": ")[2] for n in choice["notes"]]

    def episodes(
        self, cell: RunningCell, case: Case, numbers: Numbers, batch: int, purpose: Purpose = Purpose.REPORTING,
        training_seed: int | None = None, kind: str = "episodes",
    ) -> JobGenerator[Iterator[Row]]:  # fmt: skip
        """Run more episodes of a cell, and record them."""
        if training_seed is None:
            training_seed = case.subject.plan.source.training_seed
        batch = case.subject.plan.task.batch_size(batch)
        parts = [numbers[first : first + batch] for first in range(0, len(numbers), batch)]
        jobs = [Job(case, [episode_seed(*number, purpose) for number in part], kind) for part in parts]
        cell.cases[training_seed] = case
        shares = cell.batches.setdefault(training_seed, [])
        for job, part in zip(jobs, parts, strict=True):
            shares.append(Share(job.key, part, purpose, shares[-1].first + shares[-1].size if shares else 0, len(part)))
        yield jobs
        return (row for job in jobs for row in self.journal[job.key])

    def mixed_episodes(
        self, group: int, asked: Sequence[tuple[RunningCell, Case, Numbers]], batch: int
    ) -> JobGenerator[list[list[Row]]]:
        """Run more episodes of several cells, in batches that they share. Their cases differ in the last shift alone.

        `asked` must be in the order of the cells' ranks, since `replay` finds a batch's order from the table's.
        """
        subject, shifts, defenses = asked[0][1].subject, asked[0][1].shifts, asked[0][1].defenses
        common, training_seed = Case(subject, shifts[:-1], defenses), subject.plan.source.training_seed
        episodes = [(cell, case.shifts[-1], number) for cell, case, numbers in asked for number in numbers]
        for cell, case, _ in asked:
            cell.cases[training_seed], cell.batch_group = case, group
        jobs, count = [], math.ceil(len(episodes) / subject.plan.task.batch_size(batch))
        for start, end in itertools.pairwise(len(episodes) * part // count for part in range(count + 1)):
            cells, varied, numbers = zip(*episodes[start:end], strict=True)
            jobs.append(job := Job(common, [episode_seed(*number) for number in numbers], varied=varied))
            for cell in dict.fromkeys(cells):
                offset = cells.index(cell)
                own = numbers[offset : offset + cells.count(cell)]
                share = Share(job.key, own, Purpose.REPORTING, self._started[group], end - start, offset)
                cell.batches.setdefault(training_seed, []).append(share)
            self._started[group] += end - start
        rows = itertools.chain.from_iterable((yield from self.answers(jobs)))
        return [list(itertools.islice(rows, len(numbers))) for _, _, numbers in asked]

    def _rows(self, cell: RunningCell) -> Iterator[Row]:
        labels = cell.labels.model_dump(include=set(self.label_columns))
        for training_seed, shares in sorted(cell.batches.items()):
            for share in (share for share in shares if share.key in self.journal):
                rows = self.journal[share.key][share.offset :]
                for (seed, episode), scores in zip(share.numbers, rows, strict=False):
                    yield labels | scores | {
                        "condition": cell.name, "training_seed": training_seed, "seed": seed, "episode": episode,
                        "episode_seed": episode_seed(seed, episode, share.purpose), "batch_first": share.first,
                        "batch_size": share.size, "severity_changed": 0,
                    }  # fmt: skip

    def _describe(self, cell: RunningCell) -> Cell:
        cases = {
            training_seed: StoredCase(
                subject=self.subjects.index(case.subject), shifts=list(case.shifts), defenses=list(case.defenses),
                values=case.subject.shift_values(case.shifts),
            )
            for training_seed, case in sorted(cell.cases.items())
        }  # fmt: skip
        facts = {"cases": cases, "batch_group": cell.batch_group, "notes": sorted(cell.notes)}
        return Cell(**cell.labels.model_dump(), **facts, **self._asked(cell))

    def _asked(self, cell: RunningCell) -> Json:
        """Its `doses`, and its `scales` where it has an attack."""
        case = next(iter(cell.cases.values()), None)
        key = json.dumps(case and [self.subjects.index(case.subject), case.shifts])
        if key not in self._severities:
            slots = case.subject.under(case.shifts).plan.shifts if case else []
            doses = {
                label: [" to ".join(dict.fromkeys(readable(end, own.unit) for end in (own.low, own.high))), own.unit]
                for label, own in ((slot.label, slot.stage.strength) for slot in slots)
            }
            scales = {slot.label: own for slot in slots if (own := slot.stage.signal_scales())}
            self._severities[key] = {"doses": doses} | ({"scales": scales} if scales else {})
        return self._severities[key]

    def _conclude(self) -> Summary:
        manifest, cells = self.manifest, sorted(self.cells.values(), key=lambda cell: cell.rank)
        manifest.conditions = [cell.name for cell in cells]
        manifest.cells, manifest.readings = {cell.name: self._describe(cell) for cell in cells}, []
        present = dict.fromkeys(name for cell in cells for name in next(self._rows(cell), {}))
        common = columns(manifest, self.label_columns)
        manifest.readings = [name for name in present if name not in common]
        write_episodes(
            self.out / store.EPISODES, columns(manifest, self.label_columns),
            lambda: (as_cells(row) for cell in cells for row in self._rows(cell)),
        )  # fmt: skip
        summary, table = summarise(self.out, manifest)
        self.add_findings(summary, table)
        if manifest.status == "done" and self.traces and manifest.repeats:
            self.drive(self._trace(episode, table) for episode in summary.worst)
            if worst := episode_to_play(manifest, summary):
                self.drive([self._play(worst, table)])
        summary.write(self.out)
        manifest.write(self.out)
        self.concluded = True
        return summary

    def _trace(self, episode: WorstEpisode, table: Table) -> JobGenerator[None]:
        case = self.cells[episode.condition].cases[episode.training_seed]
        batch = batch_of(self.manifest, table, episode.row)
        common = Case(case.subject, case.shifts[:-1], case.defenses) if batch.varied else case
        (episode.trace,) = yield from self.answers(
            [Job(common, batch.seeds, "trace", batch.place, varied=batch.varied)]
        )

    def _play(self, episode: WorstEpisode, table: Table) -> JobGenerator[None]:
        case, batch = (
            self.cells[episode.condition].cases[episode.training_seed],
            batch_of(self.manifest, table, episode.row),
        )
        (played,) = yield from self.answers([Job(case, [batch.seeds[batch.place]], "playback")])
        write_playback(self.out, episode.row, played)
