"""`summary.json`: the figures and the verdicts."""

# ruff: noqa: RUF012 - pydantic copies a default

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from robustrl_ros.core.errors import DONE, FAILED, INTERRUPTED, UNMET
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate
from robustrl_ros.metrics.record import Json, Record
from robustrl_ros.metrics.requirements import Verdict
from robustrl_ros.results import store
from robustrl_ros.results.manifest import Labels, Manifest, read_record


class ConditionSummary(Labels):
    episodes: int  # that finished
    counted: int | None = None  # of those, the ones that gave the figures
    checkpoints: int = 1
    metrics: dict[str, Estimate]
    readings: dict[str, Estimate]
    causes: dict[str, int] = {}  # its failed episodes, by their cause, the commonest first
    change: dict[str, Estimate] = {}  # from its twin, paired
    change_from_clean: dict[str, Estimate] = {}  # with a defense, in a study: from no shift and no defense
    gain: dict[str, Estimate] = {}  # with a defense, in an eval: over the same attack with no defense
    cvar: float | None = None  # these three are a sweep's
    score: Estimate | None = None
    kept: Estimate | None = None  # the share of its twin's score


class WorstEpisode(Record):
    row: int
    condition: str
    training_seed: int
    seed: int
    episode: int
    steps: int
    success: bool | None
    return_: float = Field(alias="return")
    cause: str = ""
    cause_detail: str = ""
    trace: Json | None = None


class Check(Record):
    """A verdict of `preflight` or `compare`, in words."""

    name: str
    met: bool
    found: str
    limit: str
    outcome: str | None = None
    reason: str = ""
    needs: int | None = None  # episodes
    claims: list[Verdict] = []


class Margin(Record):
    """Severities are in `unit`."""

    holds: float | None
    fails: float | None
    unit: str
    neutral: float
    end: float
    places: int  # on the grid from neutral to the end
    episodes: int


class Standing(Record):
    """One policy of a league, or one checkpoint that `watch` tested."""

    name: str
    policy: str
    task: str
    step: int | None
    folder: str  # of its margins, inside this one
    sha256: dict[str, str]
    margins: dict[str, Margin]
    causes: dict[str, str]  # by axis: the commonest where it fails
    scales: dict[str, Json]  # by axis: of an attack's signals
    counted: list[str] = []  # the axes of its score
    low: float = 0.0  # its score's ends, from 0 to 1
    high: float = 1.0
    place: int = 1


class Component(Record):
    value: float
    unit: str
    share: float  # of its margin


class Failure(Record):
    """What `search` found."""

    mildness: float
    components: dict[str, Component]
    condition: str
    seed: int
    episodes: int
    failures: int


class Summary(Record):
    format: int
    kind: str = "run"
    status: str
    reason: str
    recommendation: Json = {}  # of an eval of defenses: which to deploy
    confidence: float = CONFIDENCE
    units: dict[str, str] = {}
    conditions: dict[str, ConditionSummary] = {}
    require: list[Verdict] = []
    checks: list[Check] = []
    worst: list[WorstEpisode] = []
    notes: list[str] = []

    # Of `eval` and `sweep`
    curves: list[Json] = []
    defenses: dict[str, Json] = {}
    score_ranges: dict[str, Json | None] = {}
    contenders: list[Json] = []  # each a policy with a defense
    methods: dict[str, Estimate] = {}
    compounds: list[Json] = []
    retention: list[Json] = []
    comparison: Json = {}

    # Of `margins`, `search` and `preflight`
    metric: str = "success_rate"
    target: float = 0.0
    first_estimates: dict[str, Margin] = {}  # of `--quick`: how far no episode failed, and where one did
    margins: dict[str, Margin] = {}
    found: Failure | None = None
    search_episodes: int = 0
    ready: bool = False
    latency: float | None = None
    ready_up_to: float | None = None

    # Of `league` and `watch`, the best first
    standings: list[Standing] = []
    checkpoints: list[Standing] = []

    @classmethod
    def begin(cls, manifest: Manifest) -> Summary:
        return cls(
            format=manifest.format, kind=manifest.kind, status=manifest.status, reason=manifest.reason,
            confidence=CONFIDENCE, conditions={}, require=[], worst=[], notes=[],
        )  # fmt: skip

    @property
    def exit_status(self) -> int:
        if self.status != "done":
            return INTERRUPTED if self.status == "interrupted" else FAILED
        return DONE if all(each.met for each in self.require) and all(each.met for each in self.checks) else UNMET

    def write(self, out: Path) -> None:
        store.write_json(out / store.SUMMARY, self.as_json())


def read_summary(out: Path) -> Summary:
    return read_record(Summary, out / store.SUMMARY)
