"""Showing that a success rate is above or below a target, with an error rate that holds whenever we choose to stop.

The evidence is a mixture of likelihood ratios against the target. Where the claim is false it is a supermartingale,
so by Ville's inequality it ever reaches 1/α with a probability of α at most.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator

import numpy as np
from scipy import special

STRIDE = 16  # episodes between looks, at most
_KEPT = 0.4  # the share of the remaining error rate that outlives an attempt which comes to nothing


class SequentialTests:
    """A series of claims on one side of the target. The chance that any of those shown is false is `error` at most.

    Each attempt needs episodes of its own. Attempts share one level until one comes to nothing, since a false claim
    can be shown only by passing the first false one that is tried. Then a new, smaller level begins.
    """

    def __init__(self, target: float, error: float, above: bool) -> None:
        self.target, self.error, self.above, self.losses = target, error, above, 0
        if above:
            self._rates, self._weights = 1 - (1 - target) * np.array([0, 0.2, 0.5]), np.array([0.6, 0.25, 0.15])
        else:
            near = max(2 * target - 1, 0.8 * target)  # twice the failures that the target allows
            self._rates, self._weights = near * np.array([1, 0.8, 0.5, 0.05]), np.full(4, 0.25)

    def evidence(self, successes: int, n: int) -> float:
        """Its logarithm."""
        rates, target = self._rates, self.target
        ratios = special.xlogy(successes, rates / target) + special.xlogy(n - successes, (1 - rates) / (1 - target))
        return float(np.logaddexp.reduce(ratios + np.log(self._weights)))

    @property
    def needed(self) -> float:
        return -math.log(self.error * (1 - _KEPT) * _KEPT**self.losses)

    def fewest(self, successes: int = 0, n: int = 0) -> int:
        """The further episodes that would show it if each went its way."""
        return next(k for k in itertools.count() if self.evidence(successes + k * self.above, n + k) >= self.needed)

    def attempt(self) -> Generator[int, int, bool]:
        """Yields numbers of episodes, is sent their successes, and returns whether the claim was shown."""
        successes = n = 0
        most = 3.2 * self.fewest() if self.above else 6 / (1 - self.target)
        while missing := self.fewest(successes, n):
            if n + missing > most or (not self.above and n >= STRIDE and self.evidence(successes, n) < -1.5):
                self.losses += 1
                return False
            count = min(missing, STRIDE) if self.above else min(max(missing, n, 4), STRIDE // 2)
            successes, n = successes + (yield count), n + count
        return True
