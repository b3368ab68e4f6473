"""What every study shares: a results folder that can be resumed, and conditions whose episodes are jobs."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from robustrl_ros.attacks.learned import attacker_networks
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.units import show
from robustrl_ros.engine.loop import Row
from robustrl_ros.metrics.episodes import RATES, Table, read_table, worst_episodes
from robustrl_ros.results import provenance, store
from robustrl_ros.runs.briefing import about_policies
from robustrl_ros.runs.worst_attack import SELECTION_EPISODES, Requirements, is_worst, strongest_unless_named
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.execution.jobs import Case, Job
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.execution.resuming import check_repeats, check_same_study
from robustrl_ros.studies.execution.scheduling import JobGenerator, drive
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.subjects import Json, Subject, plain

_T = TypeVar("_T")
_COLUMNS = ("policy", "shift", "severity", "defense")  # the labels that go into `episodes.csv`

Numbers = Sequence[tuple[int, int]]
"""Episodes, each as its seed and its number."""


@dataclass(eq=False)
class Cell:
    """A condition. Cells are written in the order of `rank`, whatever order they ran in."""

    name: str
    rank: tuple[int, ...]
    labels: Json
    cases: dict[int, Case] = field(default_factory=dict)  # by training seed
    batches: dict[int, list[tuple[str, Numbers, Purpose]]] = field(default_factory=dict)  # each with its job's key
    notes: list[str] = field(default_factory=list)


def new_manifest(kind: str, name: str) -> Json:
    stated = {"kind": kind, "reason": "", "robot": "simulated", "engine": "inprocess", "notes": [], "left_out": []}
    return store.opening(name) | stated


def _widest(extremes: Sequence[Json]) -> Json:
    """Of the tasks that a study's policies run on."""
    ends = {name: [own[name] for own in extremes if name in own] for own in extremes for name in own}
    return {
        name: [min(low for low, _ in own), None if any(high is None for _, high in own) else max(h for _, h in own)]
        for name, own in ends.items()
    }


class Study:
    """A subclass checks its input when it is built, and writes `work` and `summarise`."""

    kind: ClassVar[str]
    total: int | None = None  # episodes, where that is known beforehand
    concluded = False  # whether its summary is on disk

    def __init__(self, name: str, subjects: Sequence[Subject], definition: Json) -> None:
        """`definition` is all that the results depend on. A folder resumes only under the same one."""
        self.name, self.subjects, self.cells = name, list(subjects), dict[str, Cell]()
        self._severities: dict[str, Json] = {}
        definition = json.loads(json.dumps(definition))
        if networks := attacker_networks(definition.get("shifts")):
            definition["attackers"] = [provenance.fingerprint([network]) for network in networks]
        firsts: dict[str, Subject] = {}
        for subject in subjects:
            firsts.setdefault(str([subject.scenario["policy"], subject.sha256["policy"]]), subject)
        self.manifest: Json = (
            new_manifest(self.kind, name)
            | {
                "definition": definition,
                "subjects": [{"scenario": subject.scenario, "sha256": subject.sha256} for subject in subjects],
                "logs": list({name: 0 for subject in subjects for name in subject.plan.source.logs}),
                "metrics": {name: unit for subject in subjects for name, unit in subject.plan.metrics.items()},
                "extremes": _widest([subject.plan.extremes for subject in subjects]),
            }
            | about_policies([subject.runner for subject in firsts.values()])
        )
        self.judged: Requirements = {}  # what `attack: worst` is chosen by

    def understood(self) -> Iterator[str]:
        """A line for each shift that it will run."""
        raise NotImplementedError

    def work(self) -> None:
        raise NotImplementedError

    def summarise(self, table: Table) -> Json:
        """Its own part of `summary.json`, from the manifest and whatever episodes have finished."""
        raise NotImplementedError

    @contextlib.contextmanager
    def open(self, out: Path | None, overwrite: bool = False, resume: bool = True) -> Iterator[Path]:
        """Hold a new folder, or one that this same study has begun in."""
        held, files = out.expanduser() if out else None, store.files_of(self.kind)
        if held and resume and not overwrite and (held / store.JOURNAL).exists():
            before = store.read_manifest(held)
            check_same_study(held, before, self.manifest, self.subjects)
            self.manifest["started"], folder = before["started"], store.reopen(held, files)
        else:
            folder = store.claim(out, self.name, overwrite, files)
        with folder:
            self.out = folder.path
            if not (self.out / store.MANIFEST).exists():
                store.write_json(self.out / store.MANIFEST, self.manifest)
            with contextlib.closing(Journal(self.out / store.JOURNAL)) as self.journal:
                yield self.out

    def run(self, workers: Workers, watch: Callable[[Job, bool], None] = lambda *_: None) -> Json:
        """Returns the summary. A run that is cut short writes what had finished, and raises."""
        self._workers, self._watch = workers, watch
        check_repeats(self.out, self.subjects, self.journal, workers)
        try:
            self.work()
            self.manifest["status"] = "done"
            return self._conclude()
        except (Exception, KeyboardInterrupt) as error:
            workers.close()
            self.manifest.update(status="failed" if isinstance(error, Exception) else "interrupted", reason=str(error))
            self._conclude()
            raise

    def drive(self, generators: Iterable[JobGenerator[_T]]) -> list[_T]:
        return drive(generators, self._workers, self.journal, self._watch)

    def cell(self, name: str, rank: tuple[int, ...], **labels: Any) -> Cell:
        return self.cells.setdefault(name, Cell(name, rank, labels))

    def answers(self, jobs: Sequence[Job]) -> JobGenerator[list[Any]]:
        yield jobs
        return [self.journal[job.key] for job in jobs]

    def with_worst_attack(self, case: Case, seed: int, episodes: int) -> JobGenerator[tuple[Case, list[str]]]:
        """`case` with the strongest attack in place of `worst` or of none, and what to tell the user of that choice."""
        specs = [strongest_unless_named(ShiftSpec.build(dict(shift))) for shift in case.shifts]
        if not any(map(is_worst, specs)):
            return case, []
        case = Case(case.subject, plain(specs), case.defenses)
        count = min(max(episodes, SELECTION_EPISODES[0]), SELECTION_EPISODES[1])
        seeds = [episode_seed(seed, episode, Purpose.SELECTION) for episode in range(count)]
        (choice,) = yield from self.answers([Job(case, seeds, "worst", judged=self.judged)])
        return Case(case.subject, choice["shifts"], case.defenses), [n.partition(": ")[2] for n in choice["notes"]]

    def episodes(
        self, cell: Cell, case: Case, numbers: Numbers, batch: int, purpose: Purpose = Purpose.REPORTING,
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

    def _rows(self, cell: Cell) -> Iterator[Row]:
        labels = {name: cell.labels.get(name) for name in _COLUMNS}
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

    def _describe(self, cell: Cell) -> Json:
        cases = {
            str(training_seed): {
                "subject": self.subjects.index(case.subject),
                "shifts": list(case.shifts),
                "values": case.subject.shift_values(case.shifts),
                "defenses": list(case.defenses),
            }
            for training_seed, case in sorted(cell.cases.items())
        }
        return cell.labels | {"cases": cases, "notes": sorted(cell.notes), "doses": self._asked(cell)}

    def _asked(self, cell: Cell) -> Json:
        """By label, the severity that was stated and the unit of its dose."""
        case = next(iter(cell.cases.values()), None)
        key = json.dumps(case and [self.subjects.index(case.subject), case.shifts])
        if key not in self._severities:
            strengths = {s.label: s.stage.strength for s in case.subject.under(case.shifts).plan.shifts} if case else {}
            self._severities[key] = {
                label: [" to ".join(dict.fromkeys(show(end, own.unit) for end in (own.low, own.high))), own.unit]
                for label, own in strengths.items()
            }
        return self._severities[key]

    def _conclude(self) -> Json:
        manifest, cells = self.manifest, sorted(self.cells.values(), key=lambda cell: cell.rank)
        manifest["conditions"] = [cell.name for cell in cells]
        manifest["cells"] = {cell.name: self._describe(cell) for cell in cells}
        common = store.columns(manifest | {"readings": []})
        present = dict.fromkeys(name for cell in cells for name in next(self._rows(cell), {}))
        manifest["readings"] = [name for name in present if name not in (*common, *_COLUMNS)]
        columns = store.columns(manifest)
        store.write_episodes(
            self.out / store.EPISODES, [*columns[:4], *_COLUMNS, *columns[4:]],
            lambda: (store.as_cells(row) for cell in cells for row in self._rows(cell)),
        )  # fmt: skip
        table = read_table(self.out, manifest)
        summary: Json = {key: manifest[key] for key in ("format", "kind", "status", "reason")} | self.summarise(table)
        summary["units"] = {RATES.get(metric, metric): unit for metric, unit in manifest["metrics"].items()}
        reported = [cell.name for cell in cells if not cell.labels.get("selection")]
        summary["worst"] = worst_episodes({name: table[name] for name in reported if name in table})
        if manifest["status"] == "done":
            self.drive(self._trace(episode, table) for episode in summary["worst"])
        store.write_json(self.out / store.SUMMARY, summary)
        store.write_json(self.out / store.MANIFEST, manifest)
        self.concluded = True
        return summary

    def _trace(self, episode: Json, table: Table) -> JobGenerator[None]:
        case = self.cells[episode["condition"]].cases[episode["training_seed"]]
        seeds, index = table[episode["condition"]].batch_of(episode["row"])
        (episode["trace"],) = yield from self.answers([Job(case, seeds, "trace", index)])
