"""Measuring a run's own bag, whose frames say which episode and step they belong to."""

from __future__ import annotations

import numpy as np

from robustrl_ros.bags.frames import Recorded
from robustrl_ros.bags.streams import Fit, Sample, Stream
from robustrl_ros.core.interface import RECENT

EDGES = ("sensors", "disrupted", "command", "actuators")
KEPT = 1100  # frames of each edge: the longest delay, in control steps
_BEFORE = {"disrupted": "sensors", "actuators": "command"}
_GIVEN = ("command", "goal", "kp", "kd")  # not sensed or actuated
_SENSED = ("joint_position", "joint_velocity", "orientation", "angular_velocity", "linear_velocity")


def _vectors(recorded: Recorded) -> dict[str, np.ndarray]:
    signals = recorded.frame.signals
    return {n: x.reshape(-1) for n, x in signals.items() if x.dtype.kind == "f" and n not in _GIVEN}


class Edges:
    """What the disruptors did under one condition, and what the plant's own signals are like."""

    def __init__(self, condition: str, still: bool) -> None:
        self.condition, self.conditions = condition, set[str]()
        self._own = Stream("sensors", still=still)
        self._own.one_clock = False
        self._streams = {"disrupted": Stream("disrupted"), "actuators": Stream("actuators", "action")}
        self._before: dict[str, dict[tuple[int, int], Recorded]] = {edge: {} for edge in _BEFORE.values()}
        self._waiting: dict[str, list[Recorded]] = {edge: [] for edge in _BEFORE}
        self._trials: dict[str, int] = {}
        self._newest = self._fresh = 0

    def add(self, recorded: Recorded) -> None:
        edge, key = recorded.edge, (recorded.number("trial"), recorded.number("step"))
        self.conditions.add(recorded.facts["condition"])
        if edge == "sensors":
            self._follow(edge, self._own, key[0])
            signals = {name: x for name, x in _vectors(recorded).items() if name in _SENSED}
            self._own.add(Sample(recorded.number("now"), recorded.time, signals))
        if recorded.facts["condition"] != self.condition:
            return
        if edge in self._before:
            frames = self._before[edge]
            frames[key] = recorded
            if len(frames) > KEPT:
                del frames[next(iter(frames))]
        else:
            self._waiting[edge].append(recorded)
        for after, waiting in self._waiting.items():  # the recorder may get a frame before the one that caused it
            while waiting:
                source = self._before[_BEFORE[after]].get((waiting[0].number("trial"), waiting[0].number("step")))
                if source is None and len(waiting) < KEPT // 2:
                    break
                if (first := waiting.pop(0)) and source:
                    self._pair(first, source)

    def fits(self, disruptors: bool) -> list[Fit]:
        streams = self._streams.values() if disruptors else [self._own]
        return [fit for stream in streams if (fit := stream.fit())]

    def _follow(self, edge: str, stream: Stream, trial: int) -> None:
        if self._trials.get(edge) != trial:
            self._trials[edge] = trial
            stream.split()
            if edge == "disrupted":
                self._newest = 0

    def _pair(self, seen: Recorded, source: Recorded) -> None:
        stream, step, now = self._streams[seen.edge], seen.number("step"), seen.number("now")
        self._follow(seen.edge, stream, seen.number("trial"))
        if not step:
            return
        recent = source.frame.signals.get(RECENT)
        grain = now // step // (1 if recent is None else recent.shape[1] + 1)
        if seen.time != seen.stamp:  # real time: a delay is a timer, and a lost frame is not sent
            stream.overtaking = (0.002, False)
            # By the frames' own times. The recorder's hold the machine's lateness too, which overtakes nothing.
            stream.timing.add(now, seen.number("due") - source.number("due"), step)
            stream.compare(_vectors(seen), _vectors(source))
        elif seen.edge == "actuators":
            self._pair_command(stream, seen, source)
        elif (sampled := seen.number("sampled")) > self._newest:  # in lockstep, a loss repeats the last frame
            self._newest, stream.overtaking = sampled, (grain / 1e9, True)
            origin = -(-sampled // (now // step))
            stream.timing.add(origin * (now // step), now - sampled, origin)
            if true := self._before["sensors"].get((seen.number("trial"), origin)):
                stream.compare(
                    _vectors(seen), _as_sampled(true, _vectors(seen), (true.number("now") - sampled) // grain)
                )

    def _pair_command(self, stream: Stream, seen: Recorded, source: Recorded) -> None:
        """A repeat shows by what it answers, so only a command that answers a new sample can be seen to be lost."""
        previous = self._before["command"].get((seen.number("trial"), seen.number("step") - 1))
        if previous is None or previous.number("sampled") == source.number("sampled"):
            return
        self._fresh += 1
        if seen.number("sampled") == source.number("sampled"):
            stream.timing.add(seen.number("now"), seen.number("due") - source.number("due"), self._fresh)
            stream.compare(_vectors(seen), _vectors(source))


def _as_sampled(true: Recorded, seen: dict[str, np.ndarray], back: int) -> dict[str, np.ndarray]:
    """The true signals, `back` physics steps before a frame."""
    if not back:
        return _vectors(true)
    older, ends = true.frame.signals[RECENT][0, back - 1], np.cumsum([x.size for x in seen.values()])
    return dict(zip(seen, np.split(older, ends[:-1]), strict=True)) if ends[-1] == len(older) else {}
