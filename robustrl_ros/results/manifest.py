"""`manifest.json`: what was run, and from which files."""

# ruff: noqa: RUF012 - pydantic copies a default

from __future__ import annotations

import datetime
import re
import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError, model_validator

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import check_format
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.metrics.record import Json, Record
from robustrl_ros.results import store

NONE, NOMINAL, FLOOR = "none", "nominal", "random_actions"
PROXY = "proxy"  # as an engine

_R = TypeVar("_R", bound=Record)

Hashes = dict[str, dict[str, str]]
"""For each of `policy`, `model` and `plugins`, the SHA-256 of each file by its name."""


class Files(Record):
    name: str = ""
    sha256: dict[str, str] = {}


class StoredSubject(Record):
    """A checkpoint on a task."""

    scenario: Json
    sha256: Hashes
    key: str = ""  # which its jobs in the journal are filed under


class StoredCase(Record):
    """What one checkpoint ran under in one condition."""

    subject: int  # its index in the manifest's
    shifts: list[Json]
    defenses: list[Json]
    values: list[Json] | None = None  # the shifts in SI units. Format 1 has none


class Labels(Record):
    """Where a condition lies in its study."""

    policy: str = ""
    defense: str = NONE
    twin: str | None = None  # the condition that it is paired with
    shift: str | None = None
    severity: float | None = None
    rung: str | None = None  # that severity in words
    quartile: int | None = None
    distance: float = 0.0  # of that severity from nominal
    attack: str = NONE
    epsilon: float = 0.0
    point: dict[str, float] | None = None  # of a search: each component's value
    selection: bool = False  # its episodes chose something, so they are not reported
    adaptive: bool = False  # their number depended on their outcomes


class Cell(Labels):
    """A condition of a study."""

    cases: dict[int, StoredCase] = {}  # by training seed
    batch_group: int | None = None  # conditions of one group share batches. They differ in their last shift alone
    notes: list[str] = []
    doses: dict[str, tuple[str, str]] = {}  # by the shift's label: the severity that was stated, and the dose's unit
    scales: dict[str, Json] = {}  # by the label of each attack: its `signal_scales`

    def labels(self) -> Json:
        return self.model_dump(include=set(Labels.model_fields))


class HardwareFacts(Record):
    robot: str = ""
    settings: Json = {}
    limits: Json = {}
    rehearsal: Any = None
    simulated_pass: Any = None
    rungs: list[str] = []  # the milder conditions that lead up to the shifted one
    allow_untested_severity: bool = False


class Manifest(Record):
    format: int
    kind: str  # the command that wrote it
    status: str  # running, done, failed or interrupted
    reason: str = ""
    name: str
    command: list[str]
    started: str
    versions: dict[str, str]
    robot: str = "simulated"  # or emulated, or real
    engine: str = "inprocess"
    notes: list[str] = []
    left_out: list[str] = []
    assumptions: list[str] = []
    unlike_training: list[str] = []
    conditions: list[str] = []
    metrics: dict[str, str] = {}  # the scores of an episode, with their units
    extremes: dict[str, tuple[float, float | None]] = {}
    readings: list[str] = []  # the columns of doses, and of what stages report
    logs: list[str] = []  # the columns of text
    require: dict[str, tuple[str, float]] = {}
    seeds: list[int] = []  # of the episodes, where every condition has the same
    policy: Files = Files()

    # Of a run
    scenario: Json = {}
    task: str = ""
    model: Files = Files()
    plugins: Files = Files()
    shifts: dict[str, Json] = {}
    batch: int = 1
    control_period: float | None = None
    physics_step: float | None = None
    namespace: str = ""
    own_nodes: dict[str, str] = {}  # the user's, by the role that each replaced or came before
    severity_changes: list[Json] = []
    steps_run: int | None = None  # where it was interrupted
    hardware: HardwareFacts | None = None
    resumed: list[str] = []
    lost: dict[str, str] = {}  # through the proxy: the episodes that began and have no result, each with its reason

    # Of a study
    description: str = ""
    definition: Json = {}  # all that its results depend on
    subjects: list[StoredSubject] = []
    cells: dict[str, Cell] = {}
    policies: dict[str, Json] = {}  # of a sweep
    episodes: int | None = None  # of a sweep: for each seed and checkpoint
    defenses: dict[str, Json] = {}  # of an eval: each stack's options
    latencies: dict[str, Json] = {}  # and what it costs in time
    compared: list[str] = []  # the folders that hold the episodes of a comparison, a league or a watch

    @classmethod
    def begin(cls, kind: str, name: str, **facts: Any) -> Manifest:
        started = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        given: Json = {"robot": "simulated", "engine": "inprocess", "notes": [], "left_out": [], "require": {}} | facts
        return cls(
            format=store.FORMAT, kind=kind, status="running", reason="", name=name, started=started,
            command=[Path(sys.argv[0]).name, *sys.argv[1:]], versions=store.versions(), **given,
        )  # fmt: skip

    @staticmethod
    def kind_of(stored: Json) -> str:
        return str(stored.get("kind") or ("eval" if "eval" in stored else "run"))

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_releases(cls, stored: Json) -> Json:
        return (_as_study(stored) if "eval" in stored and "cells" not in stored else stored) | {
            "kind": cls.kind_of(stored)
        }

    @property
    def shown_task(self) -> str:
        """With its robot, where the scenario gives that apart."""
        scenario = self.scenario or self.subjects[0].scenario
        task, robot = scenario["task"], scenario.get("robot")
        return f"{Path(robot).stem}/{task}" if robot and not {"/", ":"} & set(task) else str(task)

    @property
    def hashes(self) -> Hashes:
        """Of a run."""
        return {"policy": self.policy.sha256, "model": self.model.sha256, "plugins": self.plugins.sha256}

    @property
    def stored_subjects(self) -> list[StoredSubject]:
        """A study's, or a run's one."""
        return self.subjects or [StoredSubject(scenario=self.scenario, sha256=self.hashes)] * bool(self.scenario)

    @property
    def repeats(self) -> bool:
        """Nothing that ran in real time does, nor with a node of the user's, nor through the proxy."""
        ours = not self.own_nodes and self.engine != PROXY
        return self.robot == "simulated" and self.scenario.get("clock") != "realtime" and ours

    @property
    def quick(self) -> bool:
        """Whether it is of `margins --quick`."""
        return bool(self.definition.get("quick"))

    def refuse_proxy(self, folder: Path) -> None:
        if self.engine == PROXY:
            raise InputError(f"{folder} is from the proxy, and only the benchmark can run its episodes again")

    def refuse_quick(self, folder: Path) -> None:
        if self.quick:
            raise InputError(f"{folder} holds only a first estimate; run `robustrl margins` without --quick")

    @property
    def require_confidence(self) -> float:
        return float((self.definition or self.scenario).get("require_confidence") or CONFIDENCE)

    def cell(self, name: str) -> Cell:
        """A run's conditions have no labels, and are all paired with nominal."""
        return self.cells.get(name) or (Cell() if name == NOMINAL else Cell(twin=NOMINAL))

    def clean_of(self, name: str) -> str:
        """In a study, the condition of the same policy with no shift and no defense."""
        while twin := self.cell(name).twin:
            name = twin
        return name

    def write(self, out: Path) -> None:
        store.write_json(out / store.MANIFEST, self.model_dump())


def eval_twin(defense: str) -> str:
    """The name of an eval's condition with this defense and no attack."""
    return NOMINAL if defense == NONE else f"{NOMINAL}+{defense}"


def _as_study(stored: Json) -> Json:
    """An `eval` was once stored as a run, with its attacks and defenses beside it."""
    cells = {}
    for name in stored["conditions"]:
        head, _, defense = name.partition("+")
        attack, _, epsilon = (NONE, "", "0") if head in (NOMINAL, FLOOR) else head.rpartition("_")
        stack = [x | {"name": re.sub(r"_\d+$", "", label)} for label, x in stored["defenses"].get(defense, {}).items()]
        shifts = [stored["attacks"][name]] if name in stored["attacks"] else []
        cells[name] = Cell(
            policy=stored["policy"]["name"], attack=attack, epsilon=float(epsilon), defense=defense or NONE,
            twin=None if name == NOMINAL else NOMINAL if attack == NONE else eval_twin(defense or NONE),
            cases={0: StoredCase(subject=0, shifts=shifts, defenses=stack)} if shifts or attack == NONE else {},
        )  # fmt: skip
    hashes = {part: stored[part]["sha256"] for part in ("policy", "model", "plugins") if part in stored}
    subject = StoredSubject(scenario=stored["scenario"], sha256=hashes)
    return stored | {"cells": cells, "subjects": [subject], "definition": stored["eval"]}


def read_record(kind: type[_R], path: Path) -> _R:
    stored = store.read_json(path)
    check_format(stored, store.FORMAT, "results")
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not as it was written: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None


def read_manifest(out: Path) -> Manifest:
    return read_record(Manifest, out / store.MANIFEST)


def update_manifest(out: Path, **entries: Any) -> None:
    store.write_json(out / store.MANIFEST, store.read_json(out / store.MANIFEST) | entries)
