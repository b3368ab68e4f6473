"""Where on a grid of severities a success rate falls below its target.

A scan from the mild end looks at every severity, so a dip is found before a later cliff. A family of curves, fitted
to all that has been seen, picks where to look next. It only steers: each claim rests on fresh episodes of its own.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Generator
from typing import TypeAlias, TypeVar

import numpy as np
from scipy import special

from robustrl_ros.studies.margins.sequential import Alternative, SequentialTests

_T = TypeVar("_T")
Asking: TypeAlias = Generator[dict[int, int], dict[int, int], _T]
"""Yields how many episodes to run at some places on the grid, and is sent how many of them succeeded."""

WAVE = 10  # places scanned at once, with an episode each
RETRY, PROBE = 3, 5  # more episodes where the scan failed, and before `holds`. A target above 0.9 takes more
MAX_GAINS, MAX_LOSSES = 3, 5
FOR_FAILS = 0.08  # of the error rate. A few failures are strong evidence, so `holds` gets the rest
WORTH = 0.12  # the share by which another test must be expected to raise `holds`
STRAIGHT = 0.6  # the chance of no failure at neutral, below which the test allows for some

# How likely each is beforehand: a curve's width as a share of the grid, and its failures at neutral over those allowed.
_WIDTHS = {0.005: 0.2, 0.01: 0.22, 0.02: 0.22, 0.04: 0.16, 0.08: 0.12, 0.2: 0.08}
_FLOORS = {0.001: 0.35, 0.01: 0.35, 0.2: 0.2, 1.5: 0.1}


@functools.cache
def _sigmoids(size: int, allowed: float) -> tuple[np.ndarray, np.ndarray]:
    """Curves of the chance of failure, and the logarithm of how likely each is beforehand."""
    shapes = list(itertools.product(np.linspace(-0.25, 1.5, 141), _WIDTHS, _FLOORS))
    middle, width, floor = np.array(shapes).T[:, :, None]
    floor, beyond = np.tile(floor, (2, 1)) * min(allowed, 0.5), (np.arange(size) / size - middle) / width
    rising = np.concatenate([special.ndtr(beyond), -np.expm1(-np.maximum(beyond, 0))])  # smooth, or from a threshold
    shares = [_WIDTHS[width] * _FLOORS[floor] for _, width, floor in shapes]
    return floor + (0.999 - floor) * rising, np.log(np.tile(shares, 2))


class Bracket:
    """Place 0 is neutral. The chance that `holds` or `fails` is wrong is 1 − `confidence` at most."""

    def __init__(self, places: int, target: float, confidence: float) -> None:
        self.holds: int | None = None
        self.fails: int | None = None
        self.successes, self.episodes = np.zeros(places, dtype=int), np.zeros(places, dtype=int)
        self._target, self._allowed = target, 1 - target
        self._plain = min(4.5 * self._allowed, self._allowed + target / 2)  # failures that are quick to show
        self._more = math.ceil(0.1 / self._allowed - 1e-9)
        self._above = SequentialTests(target, (1 - confidence) * (1 - FOR_FAILS))
        self._below = SequentialTests(target, (1 - confidence) * FOR_FAILS)
        self._shown: list[int] = []  # to be above the target
        self._doubted: set[int] = set()  # where `fails` was tried in vain

    def find(self) -> Asking[None]:
        yield from self._scan()
        risk = self._risk()[: self.fails]
        if len(risk) and risk.max() > self._allowed / 2:
            telling = np.abs(np.log(risk / min(2 * self._allowed, self._plain))).argmin()
            yield from self._run({int(telling): PROBE * self._more})
        yield from self._raise_holds()
        yield from self._lower_fails()
        if self._shown and self._highest() is None:  # a milder failure has come to light
            yield from self._raise_holds()
        self.holds = self._highest()

    def _run(self, counts: dict[int, int]) -> Asking[dict[int, int]]:
        successes = yield counts
        for place, count in counts.items():
            self.successes[place] += successes[place]
            self.episodes[place] += count
        return successes

    def _attempt(self, claims: SequentialTests, expected: Alternative, place: int) -> Asking[bool]:
        attempt = claims.attempt(expected)
        try:
            count = next(attempt)
            while True:
                count = attempt.send((yield from self._run({place: count}))[place])
        except StopIteration as end:
            return bool(end.value)

    def _try_fails(self, place: int) -> Asking[bool]:
        if (yield from self._attempt(self._below, Alternative.below(self._target), place)):
            self.fails = place
            return True
        self._doubted.add(place)
        return False

    def _failing(self, place: int) -> float:
        return float(1 - self.successes[place] / self.episodes[place])

    def _scan(self) -> Asking[None]:
        places = range(len(self.episodes))
        for wave in (wave.tolist() for wave in np.array_split(places, max(round(len(places) / WAVE), 1))):
            yield from self._run(dict.fromkeys(wave, self._more))
            for place in (place for place in wave if self._failing(place)):
                yield from self._run({place: RETRY * self._more})
                worse = place + 1 in wave and self._failing(place + 1) > self._failing(place)
                plain = self._plain + worse * (1 - self._plain) / 3  # else the next place is quicker to show
                if self._failing(place) >= plain and (yield from self._try_fails(place)):
                    return

    def _curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Curves of the chance of failure, and how likely each is. A recovery past `fails` has no say."""
        (curves, prior), end = _sigmoids(len(self.episodes), self._allowed), len(self.episodes)
        if self.fails is not None:
            end = self.fails + 1 + int(np.cumprod((self.successes < self.episodes)[self.fails + 1 :]).sum())
        failures = (self.episodes - self.successes)[:end]
        fit = np.log(curves[:, :end]) @ failures + np.log1p(-curves[:, :end]) @ self.successes[:end]
        return curves, special.softmax(prior + fit)

    def _risk(self) -> np.ndarray:
        curves, belief = self._curves()
        risk: np.ndarray = belief @ curves
        return risk

    def _lower_fails(self) -> Asking[None]:
        for _ in range(MAX_GAINS):
            likely = np.flatnonzero(self._risk()[: self.fails] >= self._plain)
            untried = [int(place) for place in likely if place not in self._doubted]
            if not untried:
                return
            yield from self._try_fails(untried[0])

    def _highest(self) -> int | None:
        return max((place for place in self._shown if self.fails is None or place < self.fails), default=None)

    def _raise_holds(self) -> Asking[None]:
        ceiling, gains = len(self.episodes) if self.fails is None else self.fails, 0
        while gains < MAX_GAINS and self._above.losses < MAX_LOSSES:
            (curves, belief), highest = self._curves(), self._highest()
            expected = Alternative.flawless()
            chance = belief @ (1 - curves) ** self._above.fewest(expected)
            if chance[0] < STRAIGHT:
                expected = Alternative.above(self._target)
                n = 1.5 * self._above.fewest(expected)
                chance = belief @ ((1 - curves) ** n * (1 + n * curves))  # of one failure at most
            first = 0 if highest is None else highest + 1
            gain = (np.arange(first, ceiling) - (highest or 0) + 0.1) / ceiling  # as a share of the most that can hold
            gain[-1:] *= 1.5 if self.fails is None and ceiling == len(chance) else 1  # the whole grid says more
            worth = chance[first:ceiling] * gain
            if not len(worth) or (highest is not None and worth.max() < WORTH):
                return
            place = first + int(worth.argmax())
            if (yield from self._attempt(self._above, expected, place)):
                self._shown.append(place)
                gains += 1
            else:
                ceiling = place
