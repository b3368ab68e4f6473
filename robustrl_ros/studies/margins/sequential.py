"""Showing that a success rate is above or below a target, with an error rate that holds whenever we choose to stop.

The evidence is a mixture of likelihood ratios against the target. Where the claim is false it is a supermartingale,
so by Ville's inequality it ever reaches 1/α with a probability of α at most.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import special

STRIDE = 16  # episodes between looks; more in a test that has grown long
SPENT = 0.75  # the share of the remaining error rate that an attempt is given


@dataclass(frozen=True)
class Alternative:
    """The success rates that a test expects, with a weight for each. Any choice is valid, and a good one is quick."""

    rates: tuple[float, ...]
    weights: tuple[float, ...]

    @classmethod
    def flawless(cls) -> Alternative:
        """The quickest where nothing fails. One failure ends it."""
        return cls((1.0,), (1.0,))

    @classmethod
    def above(cls, target: float) -> Alternative:
        return cls(tuple(1 - (1 - target) * share for share in (0, 0.2, 0.5)), (0.4, 0.4, 0.2))

    @classmethod
    def below(cls, target: float) -> Alternative:
        near = max(2 * target - 1, 0.8 * target)  # twice the failures that the target allows
        return cls(tuple(near * share for share in (1, 0.8, 0.5, 0.05)), (0.25,) * 4)


class SequentialTests:
    """A series of claims about a target. The chance that any of those shown is false is `error` at most.

    Each attempt needs episodes of its own. One that shows its claim uses up none of the error rate, since the first
    false claim can follow only true ones. One that comes to nothing uses up its share.
    """

    def __init__(self, target: float, error: float) -> None:
        self.target, self.error, self.losses = target, error, 0

    def evidence(self, expected: Alternative, successes: int, n: int) -> float:
        """Its logarithm."""
        rates, target = np.array(expected.rates), self.target
        ratios = special.xlogy(successes, rates / target) + special.xlogy(n - successes, (1 - rates) / (1 - target))
        return float(np.logaddexp.reduce(ratios + np.log(expected.weights)))

    @property
    def needed(self) -> float:
        return -math.log(self.error * SPENT * (1 - SPENT) ** self.losses)

    def fewest(self, expected: Alternative, successes: int = 0, n: int = 0) -> int:
        """The further episodes that would show it if each went its way."""
        above = expected.rates[0] > self.target
        return next(
            k for k in itertools.count() if self.evidence(expected, successes + k * above, n + k) >= self.needed
        )

    def attempt(self, expected: Alternative) -> Generator[int, int, bool]:
        """Yields numbers of episodes, is sent their successes, and returns whether the claim was shown."""
        successes = n = 0
        above = expected.rates[0] > self.target
        most = max(3.2 * self.fewest(expected), 0 if above else 3 * (1 + self.losses) / (1 - self.target))
        while (evidence := self.evidence(expected, successes, n)) > -math.inf:
            if not (missing := self.fewest(expected, successes, n)):
                return True
            behind = not above and n >= most / 3 and evidence + 1.5 < self.needed * n / most
            if behind or n + missing > most:
                break
            count = min(missing, max(STRIDE, n // 2)) if above else min(max(missing + 1, n // 2), STRIDE)
            successes, n = successes + (yield count), n + count
        self.losses += 1
        return False
