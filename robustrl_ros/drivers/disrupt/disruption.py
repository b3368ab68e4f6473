"""Shifts on a stream of serialised messages of any one type. Every byte that no shift reaches stays as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import robustrl_ros.shifts  # noqa: F401 - registers the built-in ones
from robustrl_ros.core.documents import parse_document
from robustrl_ros.core.errors import InputError, choose, some, within
from robustrl_ros.core.interface import Interface, Signal
from robustrl_ros.core.stage import Setup, Severities
from robustrl_ros.core.units import LONGEST, SI_UNITS, Quantity, parse
from robustrl_ros.drivers.disrupt.fields import SignalFields, signals_in
from robustrl_ros.drivers.link import Link
from robustrl_ros.messages.definitions import Types
from robustrl_ros.messages.serialised import FieldMap, TopicFields
from robustrl_ros.shifts.base import SHIFTS, NotApplicable
from robustrl_ros.shifts.binding import BoundShift, bind_shifts
from robustrl_ros.shifts.signal import SignalShift
from robustrl_ros.shifts.spec import ShiftSpec

_CHANNELS = ("observation", "latency", "action")
_NEED_A_ROBOT = ("adversarial", "relative", "flip", "substep", "oppose_goal")
_GRAIN, _GRAINS_A_STEP = 100_000, 100  # delays are exact to 0.1 ms, and up to 1000 such steps: 10 s


def shift_keys(typed: str) -> dict[str, Any]:
    """Of a scenario's shift, typed with or without braces, or as `mode=gauss,severity=0.1`."""
    text = re.sub(r"(^|[,{\s])(\w+)\s*=", r"\1\2: ", typed.strip())
    flow = text if text.startswith("{") else f"{{{text}}}"
    keys = parse_document(flow, f"--shift {typed[:80]!r}").data if ":" in text else {}
    return {key.lower(): value for key, value in keys.items()}


def shift_of(keys: Mapping[str, Any]) -> ShiftSpec:
    """The mode implies the channel."""
    modes = {mode: channel for channel in _CHANNELS[::-1] for mode in SHIFTS[channel] if mode not in _NEED_A_ROBOT}
    if keys.get("mode") is None:
        raise InputError("give at least a mode and a severity, as in 'mode: gauss, severity: 0.1'")
    with within("mode"):
        mode = choose("mode", str(keys["mode"]).lower().replace("quantize", "quantise"), modes)
    spec = ShiftSpec.build({"channel": modes[mode], **keys, "mode": mode})
    with within("channel"):
        choose("channel", spec.channel, [channel for channel in _CHANNELS if spec.mode in SHIFTS[channel]])
    _check_times(spec)
    _check_limits(spec)
    return spec.model_copy(update={"param": "obs_delay"}) if spec.channel == "latency" else spec


def read_shift(typed: str) -> ShiftSpec:
    return shift_of(shift_keys(typed))


def with_severities(specs: Sequence[ShiftSpec], severities: Mapping[int, Any]) -> list[ShiftSpec]:
    """`severities` are by the shift's index."""
    changed = list(specs)
    for index, severity in severities.items():
        with within("shifts", index):
            with within("severity"):
                changed[index] = specs[index].model_copy(update={"severity": ShiftSpec.severity_from(severity)})
            _check_times(changed[index])
            _check_limits(changed[index])
    return changed


def _ends(spec: ShiftSpec) -> list[Quantity]:
    return [
        parse(end, "steps", *SI_UNITS)
        for end in (spec.severity if isinstance(spec.severity, list) else [spec.severity])
    ]


def _check_limits(spec: ShiftSpec) -> None:
    """What can be said of a severity before a message has shown the fields."""
    least, most = SHIFTS[spec.channel][spec.mode].limits
    with within("severity"):
        for value, _ in _ends(spec):
            if not least <= value <= most:
                raise InputError(f"{spec.mode} must be at least {least:g} and at most {most:g}, not {spec.severity}")


def _check_times(spec: ShiftSpec) -> None:
    """A topic has no control step to count in, and no episode from which a schedule could take its length."""
    if spec.channel == "latency":
        if spec.param not in (None, "obs_delay", "action_delay"):
            raise InputError("a delay acts on whole messages", "param")
        with within("severity"):
            ends = [parse(end, "s") for end in (spec.severity if isinstance(spec.severity, list) else [spec.severity])]
            if any(end.value and not end.unit for end in ends):
                raise InputError("give a delay its unit, as in 30 ms")
    if spec.schedule and spec.schedule.name != "constant":
        times = spec.schedule.model_dump(exclude={"name", "wander"}, exclude_none=True)
        if not times.keys() & {"end", "at", "period", "every"} or any(
            t and isinstance(t, float) for t in times.values()
        ):
            raise InputError("give its times, with units, as in {name: step, at: 10 s}", "schedule")


def _no_episodes() -> NoReturn:
    raise NotApplicable("this needs clean episodes, which a topic does not have")


class Disruption:
    """The shifts are bound at the first message, which shows how long the arrays are, and again when one grows."""

    def __init__(self, specs: Sequence[ShiftSpec], types: Types, seed: int) -> None:
        self._specs, self._topic, self._seed = list(specs), TopicFields(types), seed
        self._links: list[Link] = []  # the last is in use, and the others still hold delayed messages
        self._fields: FieldMap | None = None
        self._held: dict[str, np.ndarray] = {}  # what stands in for a value that is not finite, or is not there
        self._labels: dict[str, tuple[str, ...]] = {}
        self._began: int | None = None
        self._shifts: list[BoundShift] = []
        self._changed: dict[int, Any] = {}  # by the shift's index: a severity that was set after it was first bound

    @property
    def next_due(self) -> int | None:
        return min((link.next_due for link in self._links if link.next_due is not None), default=None)

    def doses(self) -> dict[str, float]:
        return self._links[-1].doses() if self._links else {}

    def dose_units(self) -> dict[str, str]:
        """By the column of each dose."""
        changed = self._ranges(self._changed)
        return {f"dose_{s.label}": changed.get(s.label, s.stage.stated_range()).unit for s in self._shifts}

    def set_severities(self, severities: Mapping[int, Any]) -> None:
        """By the shift's index. Raises `InputError`, and then changes none. A shift keeps its fields and its draws."""
        specs = with_severities(self._specs, severities)
        if not self._links:
            self._specs = specs
            return
        self._links[-1].set_severities(self._ranges(severities))
        self._changed |= severities

    def _ranges(self, severities: Mapping[int, Any]) -> Severities:
        ranges = {}
        for shift in (shift for shift in self._shifts if shift.index in severities):
            with within("shifts", shift.index, "severity"):
                ranges[shift.label] = shift.stage.read_severity(severities[shift.index])
        return ranges

    def drop_waiting(self) -> None:
        for link in self._links:
            link.drop_waiting()

    def put(self, data: bytes, now: int) -> None:
        """Raises `Malformed`, or `InputError` for a shift that this type cannot take."""
        self._began = now if self._began is None else self._began
        if (fields := self._topic.of(data)) is not self._fields:
            self._fields, self._sources = fields, signals_in(fields, data)
            if not self._links or any(self._outgrown(name, data) for name in self._held):
                self._bind(data)
        values = {name: self._sources[name].read(data) for name in self._held if name in self._sources}
        for name, x in values.items():
            held = self._held[name] = self._held[name].copy()
            np.copyto(held[0, : len(x)], x, where=np.isfinite(x))
        self._links[-1].put(dict(self._held), (data, self._sources, values), now, now - self._began)

    def take(self, now: int) -> Iterator[bytes]:
        for link in self._links:
            for signals, (original, sources, values) in link.take(now):
                data = bytearray(original)
                for name, x in values.items():
                    shifted = np.where(np.isfinite(x), signals[name][0, : len(x)], x)
                    if not np.array_equal(shifted, x, equal_nan=True):
                        sources[name].write(data, shifted)
                yield bytes(data)
        self._links[:-1] = filter(len, self._links[:-1])

    def _outgrown(self, name: str, data: bytes) -> bool:
        source = self._sources.get(name)
        if source is None:
            return False
        renamed = source.labels != self._labels[name][: len(source.labels)]
        return len(source.read(data)) > self._held[name].size or (
            renamed and any("joints" in s.options for s in self._specs)
        )

    def _bind(self, data: bytes) -> None:
        sources = self._sources
        sizes = {n: max(len(s.read(data)), self._held[n].size if n in self._held else 1) for n, s in sources.items()}
        slots: list[BoundShift] = []
        for index, spec in enumerate(self._specs):
            slots += self._bind_one(_with_axis(spec, sources), index, sizes, [slot.label for slot in slots])
        reached = set()
        for stage in (slot.stage for slot in slots):
            if isinstance(stage, SignalShift):
                reached |= {target.name for target in stage.targets}
            elif stage.spec.mode not in ("fixed", "buffer", "jitter", "drop", "burst_loss"):
                reached |= {name for name, source in sources.items() if source.measured}
        self._held = {name: np.zeros((1, sizes[name])) for name in sources if name in reached}
        self._labels = {name: sources[name].labels for name in self._held}
        used = {name: sources[name].signal(sizes[name], sources[name].units[0]) for name in self._held}
        self._shifts = slots
        self._links.append(Link(slots, _interface(used), self._seed))
        self._links[-1].set_severities(self._ranges(self._changed))
        self._seed = (self._seed + 1) % 2**31  # or it would repeat its noise each time that it is bound

    def _bind_one(self, spec: ShiftSpec, index: int, sizes: dict[str, int], taken: list[str]) -> list[BoundShift]:
        units = self._units_for(spec)
        if spec.param is None and len(units) == 1 and "joints" in spec.options:
            spec = spec.model_copy(update={"param": next(iter(units))})
        signals = {name: self._sources[name].signal(sizes[name], unit) for name, unit in units.items()}
        try:
            bound = bind_shifts([spec], Setup(_interface(signals), frozenset(signals), _no_episodes), 1).shifts
        except InputError as error:
            raise InputError(error.problem + self._hint(error), "shifts", index, *error.place[2:]) from None
        return [BoundShift(b.stage, f"{b.label}_{index + 1}" if b.label in taken else b.label, index) for b in bound]

    def _units_for(self, spec: ShiftSpec) -> dict[str, str]:
        """The fields that a shift may reach, each with its unit. Without a `param`, the severity's unit picks them."""
        sources, unit = self._sources, next((end.unit for end in _ends(spec) if end.unit), None)
        if spec.param is not None and spec.channel != "latency":
            return {name: unit if unit and unit in own.units else own.units[0] for name, own in sources.items()}
        measured = {name: own for name, own in sources.items() if own.measured}
        alike = {name: unit for name, own in measured.items() if unit and unit in own.units}
        if alike and issubclass(SHIFTS[spec.channel][spec.mode], SignalShift):
            return alike
        return {name: own.units[0] if len(own.units) == 1 else "" for name, own in measured.items()}

    def _hint(self, error: InputError) -> str:
        if "unit" not in error.problem:
            return ""
        known = [
            f"{name} in {' or '.join(own.units)}"
            for name, own in self._sources.items()
            if own.measured and own.units[0]
        ]
        return f". This topic has {some(known)}" if known else ""


def _interface(signals: dict[str, Signal]) -> Interface:
    return Interface(signals, signals, _GRAIN, _GRAINS_A_STEP, LONGEST * 100)


def _with_axis(spec: ShiftSpec, sources: dict[str, SignalFields]) -> ShiftSpec:
    """`linear.x` is the element `x` of the signal `linear`."""
    vector, _, axis = (spec.param or "").rpartition(".")
    if vector in sources and axis in sources[vector].labels:
        return spec.model_copy(update={"param": vector, "joints": [axis]})
    return spec
