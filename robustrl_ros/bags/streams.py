"""What is measured on one topic of a bag, or on one edge of a run: by itself, or against a copy that is true."""

from __future__ import annotations

import collections
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustrl_ros.bags.noise import RATES, AgainstTruth, ByItself, NoiseFit
from robustrl_ros.bags.timing import LinkFit, Timing, without_overtaking

MAX_WAITING = 10_000  # samples, for their partner on the other topic


class Sample(NamedTuple):
    sampled: int  # ns, on the sender's clock
    time: int  # ns, on the recorder's
    signals: dict[str, np.ndarray]


@dataclass
class Fit:
    source: str
    channel: str  # `observation` or `action`
    link: LinkFit
    signals: dict[str, NoiseFit]
    joints: tuple[str, ...]


class Stream:
    def __init__(self, source: str, channel: str = "observation", still: bool = False) -> None:
        """`still` says that the robot was at rest, which makes its true rates known, and its first pose true."""
        self.source, self.channel, self.still = source, channel, still
        self.timing, self.one_clock = Timing(), True
        self.joints: tuple[str, ...] = ()
        self.overtaking: tuple[float, bool] | None = None  # the grain of its delays, and whether it ran in lockstep
        self._alone: dict[str, ByItself] = {}
        self._compared: dict[str, AgainstTruth] = {}
        self._first: dict[str, np.ndarray] = {}

    def add(self, sample: Sample) -> None:
        self.timing.add(sample.sampled, sample.time - sample.sampled)
        if self.still:
            rest = {n: 0 * x if n in RATES else self._first.setdefault(n, x) for n, x in sample.signals.items()}
            self.compare(sample.signals, rest)
            return
        for name, x in sample.signals.items():
            if name not in self._alone:
                self._alone[name] = ByItself(name)
            self._alone[name].add(sample.sampled, x)

    def compare(self, seen: dict[str, np.ndarray], true: dict[str, np.ndarray]) -> None:
        for name, x in seen.items():
            if name in true and true[name].shape == x.shape:
                if name not in self._compared:
                    self._compared[name] = AgainstTruth(name)
                self._compared[name].add(x, true[name])

    def _parts(self) -> dict[str, ByItself | AgainstTruth]:
        return {**self._alone, **self._compared}

    def split(self) -> None:
        self.timing.split()
        for part in self._parts().values():
            part.split()

    def fit(self) -> Fit | None:
        if not (link := self.timing.fit(self.one_clock)):
            return None
        if self.overtaking:
            without_overtaking(link, *self.overtaking)
        signals = {name: fit for name, part in self._parts().items() if (fit := part.fit())}
        for name in self._first.keys() & signals.keys():
            signals[name].bias = None
        return Fit(self.source, self.channel, link, signals, self.joints)


class Pairing:
    """Matches a stream's samples with the true ones by when they were sampled. Either may be recorded first."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self._sent = stream, 0
        self._true: collections.OrderedDict[int, tuple[int, Sample]] = collections.OrderedDict()
        self._seen: collections.OrderedDict[int, Sample] = collections.OrderedDict()

    def add(self, sample: Sample, true: bool) -> None:
        if true:
            self._true[sample.sampled], self._sent = (self._sent, sample), self._sent + 1
        else:
            self._seen[sample.sampled] = sample
        if sample.sampled in self._true and sample.sampled in self._seen:
            (number, original), seen = self._true.pop(sample.sampled), self._seen.pop(sample.sampled)
            self.stream.timing.add(sample.sampled, seen.time - original.time, number)
            self.stream.compare(seen.signals, original.signals)
        for waiting in (self._true, self._seen):
            if len(waiting) > MAX_WAITING:
                waiting.popitem(last=False)
