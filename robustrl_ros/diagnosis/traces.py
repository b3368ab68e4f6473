"""The last seconds of each episode of a batch, kept in case it fails."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface

SECONDS, MOST_STEPS = 10.0, 1000  # that are kept
OPENING = 2.0  # s of an episode's start that a baseline has too, since a robot starts unlike it goes on
WIDEST = 512  # elements of a signal that is kept
_OF_THE_PLANT = (
    "applied_target", "joint_effort", "base_position", "ground_height", "shove", "velocity_error", "reflex", "reward",
    "stubbed",
)  # fmt: skip


@dataclass(frozen=True)
class Trace:
    """Each array is (steps, elements). A step whose observation the policy was not sent has NaN in `seen`."""

    first: int  # the step of its first row
    dt: float
    true: Mapping[str, np.ndarray]
    seen: Mapping[str, np.ndarray]  # what was sensed, after the shifts. Empty where no shift changes that

    def __len__(self) -> int:
        return len(self.true["reward"])

    def steps(self, seconds: float) -> int:
        return max(round(seconds / self.dt), 1)

    def time(self, row: int) -> float:
        return (self.first + row) * self.dt


class _Ring:
    def __init__(self, widths: Mapping[str, int], batch: int, length: int) -> None:
        self.names, self._cuts = list(widths), np.cumsum(list(widths.values()))[:-1]
        self._rows = np.full((length, batch, sum(widths.values())), np.nan, np.float32)

    def put(self, step: int, episodes: np.ndarray, signals: Signals) -> None:
        parts = [signals[name].reshape(len(episodes), -1) for name in self.names]
        self._rows[step % len(self._rows), episodes] = np.concatenate(parts, axis=1)

    def copy(self, steps: int) -> _Ring:
        first = copy.copy(self)
        first._rows = self._rows[:steps].copy()
        return first

    def take(self, steps: np.ndarray, episode: int) -> dict[str, np.ndarray]:
        return dict(zip(self.names, np.split(self._rows[steps % len(self._rows), episode], self._cuts, 1), strict=True))


class TraceRecorder:
    def __init__(self, interface: Interface, sensed: frozenset[str]) -> None:
        """`sensed` are the signals to keep as the policy was sent them too."""
        self.interface, self._sensed, self.dt = interface, sensed, interface.dt
        self.length = min(round(SECONDS / self.dt), MOST_STEPS, interface.steps) + 1

    def _begin(self, first: Signals) -> None:
        observed, batch = (
            [name for name, x in self.interface.observations.items() if x.continuous],
            len(first["reward"]),
        )
        widths = {name: first[name][0].size for name in (*observed, *_OF_THE_PLANT) if name in first}
        widths = {name: width for name, width in widths.items() if width <= WIDEST}
        seen = {name: width for name, width in widths.items() if name in self._sensed}
        self._true, self._seen = _Ring(widths, batch, self.length), _Ring(seen, batch, self.length) if seen else None
        self._last = np.zeros(batch, dtype=int)

    def add(self, step: int, episodes: np.ndarray, signals: Signals) -> None:
        """The plant's own frame."""
        if not step:
            self._begin(signals)
        self._true.put(step, episodes, signals)
        self._last[episodes] = step
        if step == self.length - 1:
            self._opening = self._true.copy(min(round(OPENING / self.dt), step) + 1)

    def see(self, step: int, episodes: np.ndarray, signals: Signals) -> None:
        if self._seen:
            self._seen.put(step, episodes, signals)

    def trace(self, episode: int) -> Trace:
        last = int(self._last[episode])
        steps = np.arange(max(last + 1 - self.length, 0), last + 1)
        seen = self._seen.take(steps, episode) if self._seen else {}
        for x in seen.values():
            x[-1] = np.nan  # the last frame gets no answer
        return Trace(int(steps[0]), self.dt, self._true.take(steps, episode), seen)

    def baseline(self, episode: int) -> Trace:
        """To compare another episode with: its start and its end, joined where they do not meet."""
        trace = self.trace(episode)
        if not trace.first:
            return trace
        opening = self._opening.take(
            np.arange(min(round(OPENING / self.dt), trace.first, self.length - 1) + 1), episode
        )
        return Trace(0, self.dt, {name: np.concatenate([opening[name], x]) for name, x in trace.true.items()}, {})
