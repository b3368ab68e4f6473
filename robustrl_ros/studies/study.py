"""What every study shares: a results folder that can be resumed, and conditions whose episodes are jobs."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.units import readable
from robustrl_ros.engine.loop import Row
from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.policies.node import UNREPEATABLE
from robustrl_ros.report.publishing import publish
from robustrl_ros.results import provenance, store
from robustrl_ros.results.episode_file import as_cells, columns, write_episodes
from robustrl_ros.results.folder import claim, files_of, reopen
from robustrl_ros.results.manifest import Cell, Labels, Manifest, StoredCase, read_manifest
from robustrl_ros.results.summarising import summarise
from robustrl_ros.results.summary import Summary, WorstEpisode, read_summary
from robustrl_ros.runs.briefing import note_doubts
from robustrl_ros.runs.worst_attack import SELECTION_EPISODES, Requirements, is_worst, strongest_unless_named
from robustrl_ros.shifts.named_files import named_files
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.execution.jobs import Case, Job
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.execution.resuming import check_repeats, check_same_study
from robustrl_ros.studies.execution.scheduling import JobGenerator, drive
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json

_T = TypeVar("_T")

Numbers = Sequence[tuple[int, int]]
"""Episodes, each as its seed and its number."""


@dataclass(eq=False)
class RunningCell:
    """A condition, with the jobs that it has so far. They are written in the order of `rank`, not as they ran."""

    name: str
    rank: tuple[int, ...]
    labels: Labels
    cases: dict[int, Case] = field(default_factory=dict)  # by training seed
    batches: dict[int, list[tuple[str, Numbers, Purpose]]] = field(default_factory=dict)  # each with its job's key
    notes: list[str] = field(default_factory=list)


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

    def run(self, workers: Workers, watch: Callable[[Job, bool], None] = lambda *_: None) -> Summary:
        """Returns the summary. A run that is cut short writes what had finished, and raises."""
        self._workers, self._watch = workers, watch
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
        parts = [numbers[first : first + batch] for first in range(0, len(numbers), batch)]
        jobs = [Job(case, [episode_seed(*number, purpose) for number in part], kind) for part in parts]
        cell.cases[training_seed] = case
        cell.batches.setdefault(training_seed, []).extend(
            (job.key, part, purpose) for job, part in zip(jobs, parts, strict=True)
        )
        yield jobs
        return (row for job in jobs for row in self.journal[job.key])

    def _rows(self, cell: RunningCell) -> Iterator[Row]:
        labels = cell.labels.model_dump(include=set(self.label_columns))
        for training_seed, batches in sorted(cell.batches.items()):
            first = 0
            for key, numbers, purpose in batches:
                rows = zip(numbers, self.journal[key], strict=True) if key in self.journal else ()
                for (seed, episode), scores in rows:
                    yield labels | scores | {
                        "condition": cell.name, "training_seed": training_seed, "seed": seed, "episode": episode,
                        "episode_seed": episode_seed(seed, episode, purpose), "batch_first": first,
                        "batch_size": len(numbers), "severity_changed": 0,
                    }  # fmt: skip
                first += len(numbers)

    def _describe(self, cell: RunningCell) -> Cell:
        cases = {
            training_seed: StoredCase(
                subject=self.subjects.index(case.subject), shifts=list(case.shifts), defenses=list(case.defenses),
                values=case.subject.shift_values(case.shifts),
            )
            for training_seed, case in sorted(cell.cases.items())
        }  # fmt: skip
        return Cell(**cell.labels.model_dump(), cases=cases, notes=sorted(cell.notes), **self._asked(cell))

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
        summary.write(self.out)
        manifest.write(self.out)
        self.concluded = True
        return summary

    def _trace(self, episode: WorstEpisode, table: Table) -> JobGenerator[None]:
        case = self.cells[episode.condition].cases[episode.training_seed]
        seeds, index = table[episode.condition].batch_of(episode.row)
        (episode.trace,) = yield from self.answers([Job(case, seeds, "trace", index)])
