"""Where on a grid of severities a success rate falls below its target.

A scan from the mild end looks at every severity, so a dip is found before a later cliff. A logistic curve, fitted to
all that has been seen, picks where to look next. It only steers: each claim rests on fresh episodes of its own.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Generator
from typing import TypeAlias, TypeVar

import numpy as np
from scipy import special

from robustrl_ros.studies.margins.sequential import SequentialTests

_T = TypeVar("_T")
Asking: TypeAlias = Generator[dict[int, int], dict[int, int], _T]
"""Yields how many episodes to run at some places on the grid, and is sent how many of them succeeded."""

WAVE = 4  # places scanned at once
SCAN, PROBE = 2, 8  # episodes at a place, for a target of 0.9; more for a higher one
MAX_PROBES, MAX_GAINS, MAX_LOSSES = 4, 3, 5


@functools.cache
def _logistics(size: int, allowed: float) -> np.ndarray:
    middles, widths = np.linspace(-0.25, 1.5, 71) * size, np.array([0.003, 0.01, 0.02, 0.04, 0.08, 0.16]) * size
    floors = np.array([0.001, 0.01, 0.2, 1.5]) * min(allowed, 0.5)
    middle, width, floor = (each.reshape(-1, 1) for each in np.meshgrid(middles, widths, floors))
    curves: np.ndarray = floor + (0.999 - floor) * special.expit((np.arange(size) - middle) / width)
    return curves


class Bracket:
    """Place 0 is neutral. The chance that `holds` or `fails` is wrong is 1 − `confidence` at most."""

    def __init__(self, places: int, target: float, confidence: float) -> None:
        self.holds: int | None = None
        self.fails: int | None = None
        self.successes, self.episodes = np.zeros(places, dtype=int), np.zeros(places, dtype=int)
        self._allowed = 1 - target
        self._plain = min(2.8 * self._allowed, self._allowed + target / 2)  # a share of failures that is quick to show
        self._more = math.ceil(0.1 / self._allowed - 1e-9)
        self._above, self._below = (SequentialTests(target, (1 - confidence) / 2, above) for above in (True, False))
        self._shown: list[int] = []  # to be above the target
        self._doubted: set[int] = set()  # where `fails` was tried in vain

    def find(self) -> Asking[None]:
        yield from self._scan()
        for _ in range(MAX_PROBES):
            risk = self._risk()[: self.fails]
            if not len(risk) or risk.max() < self._allowed / 3:
                break
            yield from self._run({int(np.abs(np.log(risk / self._allowed + 1e-9)).argmin()): PROBE * self._more})
        yield from self._lower_fails()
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

    def _attempt(self, claims: SequentialTests, place: int) -> Asking[bool]:
        attempt = claims.attempt()
        try:
            count = next(attempt)
            while True:
                count = attempt.send((yield from self._run({place: count}))[place])
        except StopIteration as end:
            return bool(end.value)

    def _try_fails(self, place: int) -> Asking[bool]:
        if (yield from self._attempt(self._below, place)):
            self.fails = place
            return True
        self._doubted.add(place)
        return False

    def _failing(self, place: int) -> float:
        return float(1 - self.successes[place] / self.episodes[place])

    def _scan(self) -> Asking[None]:
        places = range(len(self.episodes))
        for wave in (places[first : first + WAVE] for first in places[::WAVE]):
            yield from self._run(dict.fromkeys(wave, SCAN * self._more))
            for place in (place for place in wave if self._failing(place)):
                yield from self._run({place: (PROBE - SCAN) * self._more})
                if self._failing(place) >= self._plain and (yield from self._try_fails(place)):
                    return

    def _curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Curves of the chance of failure, and how likely each is. What lies past `fails` has no say."""
        curves, end = _logistics(len(self.episodes), self._allowed), None if self.fails is None else self.fails + 1
        failures = (self.episodes - self.successes)[:end]
        fit = np.log(curves[:, :end]) @ failures + np.log1p(-curves[:, :end]) @ self.successes[:end]
        return curves, special.softmax(fit)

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
            curves, belief = self._curves()
            n, highest = 1.5 * self._above.fewest(), self._highest()
            chance = belief @ ((1 - curves) ** n * (1 + n * curves))  # of one failure at most
            open_ = range(0 if highest is None else highest + 1, ceiling)
            enough = 0.6 if highest is not None else 0.7 * chance[0]  # the first claim must be tried, however unlikely
            likely = [place for place in open_ if chance[place] >= enough]
            if not likely:
                return
            place = likely[-1]
            if (yield from self._attempt(self._above, place)):
                self._shown.append(place)
                gains += 1
            else:
                ceiling = place
