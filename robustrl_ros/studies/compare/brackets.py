"""What two margins' brackets show about the change from A's margin to B's.

A margin is a distance from the neutral severity, and lies between `holds` and `fails`. Those two split their study's
error rate in fixed shares. Every claim here rests on `holds` of one study and `fails` of the other, so it is wrong with
at most the larger of the two error rates, whether or not the studies shared their seeds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from robustrl_ros.metrics.requirements import MET, NOT_MET, NOT_SHOWN
from robustrl_ros.results.provenance import rounded
from robustrl_ros.results.summary import Margin

SHRANK, GREW, KEPT, UNDECIDED = "shrank", "grew", "kept", "undecided"


@dataclass(frozen=True)
class Bounds:
    """Of one margin, as distances from neutral."""

    holds: float  # -inf where nothing was shown to hold
    fails: float  # inf where nothing was shown to fail
    most: float  # the largest severity on its axis, up to the grid's end, at which it may still hold

    @classmethod
    def of(cls, margin: Margin, steps: int) -> Bounds:
        """A grid with fewer than `steps` steps has every severity that the plant tells apart, such as whole delays."""

        def distance(severity: float | None, missing: float) -> float:
            return missing if severity is None else float(rounded(abs(severity - margin.neutral)))

        fails, end = distance(margin.fails, math.inf), distance(margin.end, 0.0)
        grain = end / (margin.places - 1) if 1 < margin.places <= steps else 0.0
        return cls(distance(margin.holds, -math.inf), fails, min(round(fails - grain, 12), end))


@dataclass(frozen=True)
class MarginChange:
    old: Bounds
    new: Bounds
    identical: bool = False  # the same policy gave the same trajectory in every episode

    @property
    def verdict(self) -> str:
        if self.new.fails <= self.old.holds:
            return SHRANK
        if self.new.holds >= self.old.fails:
            return GREW
        return KEPT if self.most_loss == 0 else UNDECIDED

    @property
    def least_loss(self) -> float | None:
        """Where it shrank: the share of A's margin that B is shown to have lost."""
        if self.new.fails > self.old.holds:
            return None
        return float(rounded(1 - self.new.fails / self.old.holds)) if self.old.holds else 1.0

    @property
    def most_loss(self) -> float:
        """The share of A's margin that B may have lost. Nothing is claimed beyond the end of A's grid."""
        if self.identical or self.new.holds >= self.old.most:
            return 0.0
        return float(rounded(1 - self.new.holds / self.old.most)) if self.new.holds > 0 else 1.0

    def outcome(self, tolerance: float, allows_shown_loss: bool) -> str:
        """Whether B is shown to lose no more than `tolerance`, is shown to lose more, or neither."""
        if self.least_loss is not None and (self.least_loss >= tolerance or not allows_shown_loss):
            return NOT_MET
        return MET if self.most_loss <= tolerance else NOT_SHOWN
