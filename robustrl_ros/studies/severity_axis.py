"""A shift as a function of its severity."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.metrics.record import Json
from robustrl_ros.shifts.base import NotApplicable
from robustrl_ros.studies.policy_under_test import PolicyUnderTest

_SPELT = ("m", "m/s", "m/s^2", "rad", "rad/s", "kg", "N", "Nm")


@contextmanager
def unlisted() -> Iterator[None]:
    """For shifts and defenses that we put into a scenario: their index there means nothing to the user."""
    try:
        yield
    except InputError as error:
        error.place = error.place[2:] if error.place[:1] in (("shifts",), ("defenses",)) else error.place
        raise


class SeverityAxis:
    """Values are SI or factors, so a delay is in seconds however it was typed."""

    def __init__(self, subject: PolicyUnderTest, shift: Json) -> None:
        """Raises `NotApplicable` if the shift does not suit the subject."""
        with unlisted():
            plan = subject.under([shift]).plan
        stage, interface = plan.shifts[0].stage, plan.interface
        if stage.edge == "learner":
            raise NotApplicable("it changes only what a learner sees, and no score")
        strength, self.shift = stage.strength, shift
        self.labels = {slot.label for slot in plan.shifts}
        scale = interface.dt if strength.unit == "steps" else 1.0
        self.unit = "s" if strength.unit == "steps" else strength.unit
        self.ends = (strength.low * scale, strength.high * scale)
        self.neutral = None if isinstance(stage.neutral, str) else strength.neutral
        self.grain = stage.grain / SECOND  # the plant tells no finer values apart

    @property
    def value(self) -> float:
        """The end of its range that is further from neutral."""
        return max(reversed(self.ends), key=lambda end: abs(end - (self.neutral or 0.0)))

    @property
    def shown(self) -> str:
        return " to ".join(show(end, self.unit) for end in dict.fromkeys(self.ends))

    def between(self, end: float, share: float) -> float:
        """`share` of the way from neutral to `end`."""
        if self.neutral is None:
            raise InputError(
                f"`mode: {self.shift['mode']}` has no neutral severity to start from; use scale or translate"
            )
        value = self.neutral + share * (end - self.neutral)
        return float(f"{math.ceil(value / self.grain - 1e-4) * self.grain if self.grain else value:.9g}")

    def _typed(self, value: float) -> float | str:
        if self.unit in ("s", "ratio"):
            return f"{value * 1e3:.9g} ms" if self.unit == "s" else f"{value * 100:.9g} %"
        return f"{value:.9g} {self.unit}" if self.unit in _SPELT else value

    def at(self, *ends: float) -> Json:
        """The shift at one value, or over a range."""
        typed = [self._typed(end) for end in ends]
        return self.shift | {"severity": typed if len(typed) > 1 else typed[0]}

    def scaled(self, share: float) -> Json:
        if share == 1:
            return self.shift
        ends = self.ends if isinstance(self.shift["severity"], list) else self.ends[:1]
        return self.at(*(self.between(end, share) for end in ends))
