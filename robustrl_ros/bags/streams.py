"""What is measured of one publisher in a bag, or on one edge of a run: by itself, or against a true copy."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustrl_ros.bags.noise import RATES, AgainstTruth, ByItself, NoiseFit
from robustrl_ros.bags.timing import LinkFit, Timing, without_overtaking

MAX_WAITING = 10_000  # samples, for their partner on the other topic


class Sample(NamedTuple):
    sampled: int  # ns, on the sender's clock
    time: int  # ns, on the recorder's
    signals: dict[str, np.ndarray]
    joints: tuple[str, ...] = ()  # of the elements of the signals whose names start with `joint_`

    def ordered(self, joints: tuple[str, ...]) -> Sample:
        """With these of its joints alone, in this order."""
        if joints == self.joints:
            return self
        order = [self.joints.index(joint) for joint in joints]
        signals = {name: x[order] if name.startswith("joint_") else x for name, x in self.signals.items()}
        return Sample(self.sampled, self.time, signals, joints)


@dataclass
class Fit:
    source: str
    channel: str  # `observation` or `action`
    link: LinkFit
    signals: dict[str, NoiseFit]
    joints: tuple[str, ...]
    loss_known: bool = True

    def of_joints(self, joints: Sequence[str]) -> Fit:
        kept = [self.joints.index(joint) for joint in joints]
        signals = {n: NoiseFit.joined([(x, kept)]) if n.startswith("joint_") else x for n, x in self.signals.items()}
        return replace(self, signals=signals, joints=tuple(joints))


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
            for name, x in sample.signals.items():
                if name not in self._first and ("orientation" not in name or np.isfinite(x).all()):
                    self._first[name] = np.zeros_like(x) if name in RATES else np.where(np.abs(x) < 1e30, x, 0)
            self.compare(sample.signals, self._first)
            return
        for name, x in sample.signals.items():
            if name not in self._alone:
                self._alone[name] = ByItself(name)
            self._alone[name].add(sample.sampled, x)

    def compare(self, seen: dict[str, np.ndarray], true: dict[str, np.ndarray]) -> None:
        for name, x in seen.items():
            if x.size and name in true and true[name].shape == x.shape:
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
        for name in self._first.keys() & signals.keys() - set(RATES):
            signals[name].offsets[:] = np.nan
        return Fit(self.source, self.channel, link, signals, self.joints)


class Pairing:
    """Matches a stream's samples with the true ones by when they were sampled. Either may be recorded first."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self._sent = stream, 0
        self._true: collections.OrderedDict[int, tuple[int, Sample]] = collections.OrderedDict()
        self._seen: collections.OrderedDict[int, Sample] = collections.OrderedDict()

    def add(self, sample: Sample, true: bool) -> None:
        if not set(self.stream.joints) <= set(sample.joints):  # another publisher's, on the true topic
            return
        sample = sample.ordered(self.stream.joints)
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
