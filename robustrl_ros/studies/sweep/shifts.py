"""A suite's `shifts`. Each entry is a series: one kind of shift, at a ladder of severities."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from robustrl_ros.core.commas import ADVICE, Doubtful
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.engine.levels import axes_of, load_levels
from robustrl_ros.engine.scenario import LEVELS, MAX_STAGES
from robustrl_ros.metrics.record import Json
from robustrl_ros.shifts.base import NotApplicable
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json
from robustrl_ros.studies.severity_axis import SeverityAxis
from robustrl_ros.studies.sweep.suite import check_name

QUARTILES = (0.25, 0.5, 0.75, 1.0)  # of the way from neutral to a stated severity
COMPOUND = "compound"


class Entry(Options):
    """An `axis` of the task, a shift's own keys, the `parts` of a compound, or the `levels`."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    axis: str | None = None  # beside a shift's own keys, it is that shift's option
    parts: list[Any] | None = Field(None, min_length=1, max_length=MAX_STAGES)
    alone: bool = True  # also run each of the parts by itself
    optional: bool = False  # where it cannot act, it is left out and listed, and not refused
    shares: list[Annotated[float, Field(gt=0, le=100)]] | None = Field(None, min_length=1, max_length=1000)
    severities: Annotated[list[Any], one_or_many] | None = Field(None, min_length=1, max_length=1000)

    @model_validator(mode="before")
    @classmethod
    def _axis_alone(cls, data: Any) -> Any:
        return {"axis": data} if isinstance(data, str) else data

    @property
    def keys(self) -> Json:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _quartiles(self) -> Entry:
        if self.shares and self.severities:
            raise InputError("give `shares` or `severities`, not both", "shares")
        if [str(each).lower() for each in self.severities or ()] == ["quartiles"]:
            self.shares, self.severities = list(QUARTILES), None
        return self


@dataclass
class SeverityPoint:
    label: str
    shifts: list[Json]
    value: float  # where it is drawn
    distance: float  # from nominal
    quartile: int = 4


@dataclass
class ShiftSeries:
    name: str
    source: str  # a channel, or `compound`
    points: list[SeverityPoint]
    unit: str = ""
    neutral: float | None = 0.0
    parts: list[str] = field(default_factory=list)  # the series that it is made of, which have the same points
    scored: bool = True

    def __post_init__(self) -> None:
        distances = sorted({round(point.distance, 9) for point in self.points})
        for point in self.points:
            point.quartile = math.ceil(4 * (distances.index(round(point.distance, 9)) + 1) / len(distances))
        if len({point.label for point in self.points}) < len(self.points):
            raise InputError("a severity is given twice", "severities")


def _plain(shift: Json, severity: Any) -> Json:
    return as_json([ShiftSpec.build(shift | {"severity": severity})])[0]


def _check_commas(typed: Any, series: ShiftSeries) -> None:
    """`severities: [1,5]` may mean 1.5, except of a delay, which would then need a unit."""
    for key, value in typed.items() if isinstance(typed, dict) else ():
        if key.lower() == "severities" and isinstance(value, Doubtful) and (series.unit != "s" or 0 in value):
            with within(key):
                raise value.refusal()


class SuiteShifts:
    """What a suite's entries mean for one subject. A shift that cannot act on it is refused, but for a level's."""

    def __init__(self, subject: PolicyUnderTest, entries: list[Any]) -> None:
        self.subject, self.levels = subject, load_levels(subject.plan.task.level_file())
        self.found, self.left_out = dict[str, ShiftSeries](), list[str]()
        for index, typed in enumerate(entries):
            with within("shifts", index):
                for series in self._read(Entry.build(typed)):
                    _check_commas(typed, series)
                    if check_name(series.name) in self.found:
                        raise InputError(f"two shifts are called {series.name}; give one a `name`")
                    self.found[series.name] = series

    def _read(self, entry: Entry) -> Iterator[ShiftSeries]:
        if entry.parts:
            yield from self._compound(entry)
        elif str(entry.axis).upper() in ("LEVELS", *LEVELS) and not entry.keys:
            yield from self._levels(entry)
        else:
            name, shift, ladder = self._stated(entry)
            try:
                yield self._ladder(name, shift, ladder, entry.shares)
            except NotApplicable as reason:
                self._leave_out(name, reason, entry.optional)

    def _leave_out(self, name: str, reason: NotApplicable, optional: bool) -> None:
        if not optional:
            raise InputError(
                f"{name} cannot act on {self.subject.plan.source.name}: {reason.problem}. Remove it, or give it "
                "`optional: true` to run the rest",
                *reason.place,
            ) from None
        self.left_out.append(f"{name}: {reason.problem}")

    def _stated(self, entry: Entry) -> tuple[str, Json, list[Any]]:
        """Its name, its shift without a severity, and its severities."""
        shift, ladder = entry.keys, []
        if "channel" in shift or "mode" in shift or entry.axis is None:
            shift |= {"axis": entry.axis} if entry.axis else {}
            name = str(
                shift.get("attack") or shift.get("param") or f"{shift.get('channel')}_{shift.get('mode')}"
            ).lower()
        else:
            axes = axes_of(self.subject.plan.task)
            axis = axes[name := choose("axis", entry.axis, [*axes, "levels"])]
            shift, ladder = axis.shift | shift, [*reversed(axis.ladder_down), *axis.ladder]
        if "severity" in shift and entry.severities:
            raise InputError("give `severity` or `severities`, not both", "severities")
        if "severity" in shift:
            ladder = [shift.pop("severity")]
        elif entry.shares:
            raise InputError("quartiles and shares are of a `severity`; give one")
        elif not (ladder := entry.severities or ladder):
            raise InputError("this is required", "severities")
        return entry.name or name, shift, ladder

    def _ladder(self, name: str, shift: Json, ladder: list[Any], shares: list[float] | None) -> ShiftSeries:
        axes = [SeverityAxis(self.subject, _plain(shift, severity)) for severity in ladder]
        if shares:  # a delay's quartiles may round to the same physics step
            scaled = [SeverityAxis(self.subject, axes[0].scaled(share)) for share in shares]
            axes = list({axis.shown: axis for axis in scaled}.values())
        first = axes[0]
        if len({axis.unit for axis in axes}) > 1:
            raise InputError(f"they are in different units: {', '.join(axis.shown for axis in axes)}", "severities")
        points = [
            SeverityPoint(
                axis.shown, [axis.shift], axis.value, rank if first.neutral is None else abs(axis.value - first.neutral)
            )
            for rank, axis in enumerate(axes, 1)
        ]
        if sum(not point.distance for point in points) > 1:
            raise InputError(f"the neutral severity is given twice; {ADVICE}", "severities")
        points = [point for point in points if point.distance]  # at neutral it is the nominal twin
        if not points:
            raise InputError("this is the neutral severity, at which every sweep runs as `nominal`", "severities")
        return ShiftSeries(name, first.shift["channel"], points, first.unit, first.neutral)

    def _compound(self, entry: Entry) -> Iterator[ShiftSeries]:
        if entry.keys or entry.axis or entry.severities:
            raise InputError("beside `parts` go only `name`, `alone`, `optional`, `shares` and `severities: quartiles`")
        name, shares = entry.name or COMPOUND, entry.shares or [1.0]
        groups: dict[str, list[SeverityAxis]] = {}
        parts = []
        for index, typed in enumerate(entry.parts or ()):
            with within("parts", index):
                part, shift, ladder = self._stated(own := Entry.build(typed))
                if len(ladder) != 1:
                    raise InputError("a part has one `severity`")
                parts.append((part, _plain(shift, ladder[0]), own.optional or entry.optional))
        of_level = self._whole_level([shift for _, shift, _ in parts])
        for index, (part, shift, optional) in enumerate(parts):
            with within("parts", index):
                try:
                    axis = SeverityAxis(self.subject, shift)
                    groups.setdefault(f"{name}: {part}", []).append(axis)  # parts of one name run together
                except NotApplicable as reason:
                    self._leave_out(f"{name}: {part}", reason, optional or index >= len(parts) - of_level)

        def combined(name: str, axes: list[SeverityAxis], **more: Any) -> ShiftSeries:
            sources = {axis.shift["channel"] for axis in axes}
            source = COMPOUND if len(sources) > 1 else sources.pop()
            labels = ["all"] if shares == [1] else [f"{100 * share:g}%" for share in shares]
            points = [
                SeverityPoint(label, [axis.scaled(share) for axis in axes], share, share)
                for label, share in zip(labels, shares, strict=True)
            ]
            return ShiftSeries(name, source, points, "ratio", **more)

        alone = entry.alone and len(groups) > 1
        if groups:
            yield combined(name, [axis for axes in groups.values() for axis in axes], parts=list(groups) * alone)
        for part, axes in groups.items() if alone else ():
            yield combined(part, axes, scored=bool(entry.shares))

    def _whole_level(self, shifts: list[Json]) -> int:
        """How many of the last of these are a level's, as `compare` and `evaluate` spell one out."""
        levels = [as_json(self.levels.shifts(level)) for level in LEVELS]
        return max((len(own) for own in levels if shifts[-len(own) :] == own), default=0)

    def _levels(self, entry: Entry) -> Iterator[ShiftSeries]:
        typed = entry.severities or (LEVELS if str(entry.axis).lower() == "levels" else [entry.axis])
        points = []
        for level in sorted(choose("level", each, LEVELS) for each in typed):
            shifts = []
            for shift in as_json(self.levels.shifts(level)):
                try:
                    shifts.append(SeverityAxis(self.subject, shift).shift)
                except NotApplicable as reason:
                    self.left_out.append(f"{shift.get('param', shift['mode'])}, of the levels: {reason.problem}")
            if shifts:
                points.append(SeverityPoint(level, shifts, int(level[1]), int(level[1])))
        if points:
            yield ShiftSeries(entry.name or ("level" if len(typed) > 1 else points[0].label), COMPOUND, points)
