"""`why.json`: why one episode failed, the proof, and what to change."""

# ruff: noqa: RUF012 - pydantic copies a default

from __future__ import annotations

from pathlib import Path

from robustrl_ros.core.options import check_format
from robustrl_ros.metrics.intervals import Estimate
from robustrl_ros.metrics.record import Record
from robustrl_ros.results import store
from robustrl_ros.results.manifest import read_record

FORMAT = 1


class Intervention(Record):
    change: str
    kind: str  # `cause`, `control` or `part`
    succeeds: bool
    lasted: float  # s
    joints: list[str] = []  # where it saves the episode: those that it cannot do without


class Remedy(Record):
    """A margin is the multiple of the episode's shifts at which half of the episodes fail."""

    name: str
    setting: str
    margin: float
    margin_without: float  # on the same episodes
    gain: Estimate | None = None  # in the success rate, on fresh seeds
    nominal_change: Estimate | None = None  # in the return with no shift
    helps: bool = False


class Scale(Record):
    """Of the episode's one shift."""

    neutral: float
    severity: float
    unit: str


class Explanation(Record):
    format: int = FORMAT
    row: int
    condition: str
    lasted: float  # s
    cause: str
    detail: str
    joints: list[str]
    began: float | None
    parted: float | None
    twin_fails: bool
    shifts: dict[str, str]  # by label, in words
    shortfalls: dict[str, tuple[float, float, str]] = {}  # where it ran to its end: its own, its twin's, and the unit
    ended_early: bool
    needed: list[str] = []  # without any one of which it succeeds
    interventions: list[Intervention] = []
    remedies: list[Remedy] = []  # the best first
    scale: Scale | None = None
    snippets: dict[str, str] = {}  # by trainer
    notes: list[str] = []


def read_explanation(out: Path) -> Explanation | None:
    if not (out / store.WHY).is_file():
        return None
    check_format(store.read_json(out / store.WHY), FORMAT, "explanations")
    return read_record(Explanation, out / store.WHY)
