"""What all shifts share: a severity with a unit, a range and a schedule, and a dose."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.stage import Context, Setup, Severity, Stage
from robustrl_ros.core.units import SECOND, check_units_given, check_whole_steps, nanoseconds, parse, show, spans
from robustrl_ros.shifts.schedules import Schedule
from robustrl_ros.shifts.spec import CHANNELS, ShiftSpec

MAX_SEVERITY = 1e6
_EDGES = {"reward": "learner", "cost": "learner", "image": "observation", "language": "observation"}
_T = TypeVar("_T", bound="Shift")
_S = TypeVar("_S", bound=Callable[..., Any])


class NotApplicable(InputError):
    """A valid shift that this plant cannot apply, or that reaches nothing that this policy reads."""


@dataclass(frozen=True)
class Strength:
    """A shift's severity as the scenario states it, in SI units, and how it is drawn.

    A running shift reads `context.range` for the ends and the unit, since a batch may be given others.
    """

    low: float = 0.0
    high: float = 0.0
    unit: str = ""
    neutral: float = 0.0
    period: int = 0  # of a control step, in nanoseconds
    per_step: bool = False  # draw from the range at every step
    fresh_noise: bool = True
    schedule: Schedule | None = None
    times: dict[str, int] | None = None

    def varies(self, severity: Severity) -> bool:
        return self.schedule is not None or (self.per_step and bool(np.any(severity.low != severity.high)))

    @property
    def in_si(self) -> tuple[float, float, str]:
        """Its two ends and their unit, with control steps given as seconds."""
        scale, unit = (self.period / SECOND, "s") if self.unit == "steps" else (1.0, self.unit)
        return self.low * scale, self.high * scale, unit


class Shift(Stage):
    """The first line of a subclass's docstring is its entry in the table of shifts."""

    also_valid = tuple(ShiftSpec.model_fields)
    reports: ClassVar[tuple[str, ...]] = ("dose",)

    unit: ClassVar[str] = "the signal's"  # of the severity, for people to read
    neutral: ClassVar[float | str] = 0.0
    test_severity: ClassVar[Any] = 0.1  # one that visibly changes a run
    test_param: ClassVar[str | None] = None
    limits: ClassVar[tuple[float, float]] = (0.0, MAX_SEVERITY)
    resample: ClassVar[str] = "per_episode"  # where the user does not say
    random_itself: ClassVar[bool] = False  # `resample` concerns its noise, and a range is drawn once an episode
    needs_range: ClassVar[bool] = False
    dose_power: ClassVar[int] = 1  # 2 where it records squares, and the dose is their root mean

    _spec: ShiftSpec
    _strength: Strength

    @property
    def spec(self) -> ShiftSpec:
        return self._spec

    @property
    def strength(self) -> Strength:
        return self._strength

    @property
    def edge(self) -> str:
        """Where it acts: `observation`, `policy`, `action`, `learner` or `plant`."""
        return _EDGES.get(self.spec.channel, self.spec.channel)

    @property
    def grain(self) -> int:
        """Of a delay: the nanoseconds to a multiple of which it is rounded up. Otherwise 0."""
        return 0

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        """The shifts that `spec` stands for, each with its `param` spelt as we do."""
        return [spec]

    def units(self) -> tuple[str, ...]:
        """The SI units that the severity may have, the one for a plain number first. Called after `prepare`."""
        return ("",)

    def bind(self, spec: ShiftSpec, setup: Setup) -> None:
        self._spec = spec
        per_step = (spec.resample or self.resample) == "per_step"
        schedule = spec.schedule if spec.schedule and spec.schedule.name != "constant" else None
        with within("schedule"):
            self._strength = Strength(
                neutral=0.0 if isinstance(self.neutral, str) else self.neutral, period=setup.interface.period,
                per_step=per_step and not self.random_itself, fresh_noise=per_step, schedule=schedule,
                times=schedule.times(setup.interface) if schedule else None,
            )  # fmt: skip
        self.prepare(setup)
        with within("severity"):
            self._strength = self.at(spec.severity).strength

    def at(self: _T, severity: Any) -> _T:
        """A copy that states another severity, given as a scenario would."""
        other, read = self.model_copy(), self.read_severity(severity)
        other._strength = dataclasses.replace(self._strength, low=read.low, high=read.high, unit=read.unit)
        return other

    def stated_range(self) -> Severity:
        return Severity(self._strength.low, self._strength.high, self._strength.unit)

    def for_each_episode(self, severities: Sequence[Any]) -> Severity:
        """A batch's input, from a severity for each of its episodes."""
        read = [self.read_severity(severity) for severity in severities]
        if len({each.unit for each in read}) > 1:
            raise InputError(f"the severities of one batch need one unit, unlike {', '.join(map(str, severities))}")
        return Severity(np.array([[each.low] for each in read]), np.array([[each.high] for each in read]), read[0].unit)

    def read_severity(self, severity: Any) -> Severity:
        """Check a severity as it was typed."""
        ranged = isinstance(severity, list | tuple)
        if self.needs_range and not ranged:
            raise InputError(f"{self.spec.mode} takes a range [low, high], not {severity}")
        units = self.units()
        first, last = (parse(end, *units) for end in (severity if ranged else [severity] * 2))
        if ranged:
            check_units_given(severity)
        if first.unit and last.unit and first.unit != last.unit:
            raise InputError(f"the two ends of {severity} have different units")
        unit = last.unit or first.unit or units[0]
        if unit == "steps":
            check_whole_steps(first)
            check_whole_steps(last)
        if first.value > last.value:
            raise InputError(f"the range {severity} is reversed; write [low, high]")
        for value in (first.value, last.value):
            if not self.limits[0] <= value <= self.limits[1]:
                bound, side = (self.limits[0], "least") if value < self.limits[0] else (self.limits[1], "most")
                what = self.spec.param or self.spec.channel
                raise InputError(f"{self.spec.mode} on {what} must be at {side} {bound:g}, not {show(value, unit)}")
            self.check_severity(value, unit)
        return Severity(first.value, last.value, unit)

    def check_severity(self, value: float, unit: str) -> None:
        """Refuse a value within `limits` that this plant cannot take."""

    def timed_options(self) -> dict[str, int]:
        """Those of its options that are times, in nanoseconds. Called after `bind`."""
        stated = {name: getattr(self, name) for name in spans(type(self))}
        return {name: nanoseconds(typed, self.strength.period) for name, typed in stated.items() if typed is not None}

    def picked_parts(self) -> dict[str, list[Any]]:
        """What the options that pick joints or bodies came to, however they were spelt. Called after `bind`."""
        return {}

    def signal_scales(self) -> dict[str, tuple[float, float, str]]:
        """Of an attack, by signal: the least and the greatest scale that multiplies its severity, and their unit."""
        return {}

    def between(self, low: Any, high: Any, share: np.ndarray) -> np.ndarray:
        return low + (high - low) * share

    def begin(self, context: Context) -> np.ndarray | None:
        strength, state, ends = self._strength, context.state, context.range
        if "revision" in state and state["revision"][0] == context.revision and not strength.varies(ends):
            return None
        state["revision"] = np.full(len(context.now), context.revision)
        if strength.per_step or "place" not in state:
            state["place"] = context.random("severity").uniform(1) if ends.place is None else ends.place
        context.severity = self.between(ends.low, ends.high, state["place"])
        if strength.schedule or context.share != 1:
            share = np.full((len(context.now), 1), context.share)
            if strength.schedule and strength.times:
                share = share * strength.schedule.share(strength.times, context)[:, None]
            state["share"] = share
            if not isinstance(self.neutral, str):
                blended = strength.neutral + share * (context.severity - strength.neutral)
                context.severity = np.where(share == 1, context.severity, blended)
        return None

    def noise(self, context: Context, use: str, *shape: int, uniform: bool = False) -> np.ndarray:
        """Standard normal, or uniform on [-1, 1): new at each step or once an episode, as `resample` says."""
        key = f"noise {use}"
        if self._strength.fresh_noise or key not in context.state:
            streams = context.random(use)
            context.state[key] = 2 * streams.uniform(*shape) - 1 if uniform else streams.normal(*shape)
        drawn: np.ndarray = context.state[key]
        return drawn

    def reading(self, name: str, context: Context) -> np.ndarray:
        mean = context.mean(name)
        return np.sqrt(mean) if name == "dose" and self.dose_power == 2 else mean


SHIFTS: dict[str, Registry[type[Shift]]] = {channel: Registry(f"{channel} mode") for channel in CHANNELS}


def register_shift(mode: str, *channels: str) -> Callable[[_S], _S]:
    """A class decorator that makes a shift usable from YAML, Python, the command line and both engines.

    :param mode: Its name in a scenario.
    :param channels: Those that it acts on, such as `observation` and `action`.
    """

    def add(cls: _S) -> _S:
        for channel in channels:
            if channel not in SHIFTS:
                raise InputError(f"{mode}: {channel!r} is not one of the channels {', '.join(CHANNELS)}")
            SHIFTS[channel].register(mode)(cls)
        return cls

    return add
