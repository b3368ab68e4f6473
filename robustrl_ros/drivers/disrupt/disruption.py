"""Shifts on a stream of serialised messages of any one type. Every byte that no shift reaches stays as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np

import robustrl_ros.shifts  # noqa: F401 - registers the built-in ones
from robustrl_ros.core.documents import Document, parse_document
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.stage import Setup
from robustrl_ros.core.units import LONGEST, parse
from robustrl_ros.drivers.disrupt.fields import SignalFields, signals_in
from robustrl_ros.drivers.link import Link
from robustrl_ros.messages.definitions import Types
from robustrl_ros.messages.serialised import FieldMap, TopicFields
from robustrl_ros.shifts.base import SHIFTS, NotApplicable
from robustrl_ros.shifts.binding import BoundShift, bind_shifts
from robustrl_ros.shifts.signal import SignalShift
from robustrl_ros.shifts.spec import ShiftSpec

_CHANNELS = ("observation", "latency", "action")
_NEED_A_ROBOT = ("adversarial", "relative", "flip", "substep")
_GRAIN, _GRAINS_A_STEP = 100_000, 100  # delays are exact to 0.1 ms, and up to 1000 such steps: 10 s


def read_shift(typed: str) -> ShiftSpec:
    """A scenario's shift, with or without braces, or as `mode=gauss,severity=0.1`. The mode implies the channel."""
    text = re.sub(r"(^|[,{\s])(\w+)\s*=", r"\1\2: ", typed.strip())
    with Document(f"--shift {typed[:80]!r}").placing():
        flow = text if text.startswith("{") else f"{{{text}}}"
        keys = parse_document(flow, f"--shift {typed[:80]!r}").data if ":" in text else {}
        keys = {key.lower(): value for key, value in keys.items()}
        modes = {mode: channel for channel in _CHANNELS[::-1] for mode in SHIFTS[channel] if mode not in _NEED_A_ROBOT}
        if keys.get("mode") is None:
            raise InputError("give at least a mode and a severity, as in 'mode: gauss, severity: 0.1'")
        with within("mode"):
            keys["mode"] = choose("mode", str(keys["mode"]).lower().replace("quantize", "quantise"), modes)
        spec = ShiftSpec.build({"channel": modes[keys["mode"]]} | keys)
        with within("channel"):
            choose("channel", spec.channel, [channel for channel in _CHANNELS if spec.mode in SHIFTS[channel]])
        _check_times(spec)
    return spec.model_copy(update={"param": "obs_delay"}) if spec.channel == "latency" else spec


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
        self._specs, self._topic, self._seed = specs, TopicFields(types), seed
        self._links: list[Link] = []  # the last is in use, and the others still hold delayed messages
        self._fields: FieldMap | None = None
        self._held: dict[str, np.ndarray] = {}  # what stands in for a value that is not finite, or is not there
        self._labels: dict[str, tuple[str, ...]] = {}
        self._began = 0

    @property
    def next_due(self) -> int | None:
        return min((link.next_due for link in self._links if link.next_due is not None), default=None)

    def doses(self) -> dict[str, float]:
        return self._links[-1].doses() if self._links else {}

    def put(self, data: bytes, now: int) -> None:
        """Raises `Malformed`, or `InputError` for a shift that this type cannot take."""
        if (fields := self._topic.of(data)) is not self._fields:
            self._fields, self._sources, self._began = fields, signals_in(fields, data), self._began or now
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
        signals = {name: sources[name].signal(size) for name, size in sizes.items()}
        interface = Interface(signals, signals, _GRAIN, _GRAINS_A_STEP, LONGEST * 100)
        slots: list[BoundShift] = []
        for index, spec in enumerate(self._specs):
            slots += self._bind_one(_with_axis(spec, sources), index, interface, [slot.label for slot in slots])
        reached = set()
        for stage in (slot.stage for slot in slots):
            if isinstance(stage, SignalShift):
                reached |= {target.name for target in stage.targets}
            elif stage.spec.mode not in ("fixed", "buffer", "jitter", "drop", "burst_loss"):
                reached |= {name for name, source in sources.items() if source.measured}
        self._held = {name: np.zeros((1, sizes[name])) for name in sources if name in reached}
        self._labels = {name: sources[name].labels for name in self._held}
        used = {name: signals[name] for name in self._held}
        self._links.append(Link(slots, Interface(used, used, _GRAIN, _GRAINS_A_STEP, interface.steps), self._seed))
        self._seed = (self._seed + 1) % 2**31  # or it would repeat its noise each time that it is bound

    def _bind_one(self, spec: ShiftSpec, index: int, interface: Interface, taken: list[str]) -> list[BoundShift]:
        named = spec.param is not None and spec.channel != "latency"
        signals = {n: s for n, s in interface.observations.items() if named or self._sources[n].measured}
        own = Interface(signals, signals, interface.physics_step, interface.substeps, interface.steps)
        try:
            bound = bind_shifts([spec], Setup(own, frozenset(signals), _no_episodes), 1).shifts
        except InputError as error:
            raise InputError(error.problem, f"--shift {index + 1}", *error.place[2:]) from None
        return [BoundShift(b.stage, f"{b.label}_{index + 1}" if b.label in taken else b.label, index) for b in bound]


def _with_axis(spec: ShiftSpec, sources: dict[str, SignalFields]) -> ShiftSpec:
    """`linear.x` is the element `x` of the signal `linear`."""
    vector, _, axis = (spec.param or "").rpartition(".")
    if vector in sources and axis in sources[vector].labels:
        return spec.model_copy(update={"param": vector, "joints": [axis]})
    return spec
