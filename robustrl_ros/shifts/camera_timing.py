"""Cameras that fall behind the joints."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.arrays import per_row
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import SECOND, Span, nanoseconds, show
from robustrl_ros.shifts.base import register_shift
from robustrl_ros.shifts.images import CameraShift
from robustrl_ros.shifts.links import outage

MAX_LATE = 100  # control steps; each is a frame that is kept


@register_shift("frozen", "image")
class Frozen(CameraShift):
    """A camera repeats its last frame, for `duration` on average; the severity is the share of time frozen."""

    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 0.7

    duration: Span = "1 s"

    def apply(self, frame: Frame, context: Context) -> Frame:
        steps = nanoseconds(self.duration, context.interface.period) / context.interface.period
        for name in self._cameras:
            frozen, x = outage(context, name, 1, steps)[:, 0], frame.signals[name]
            context.record("dose", frozen, context.step > 0)
            context.state[name] = np.where(per_row(frozen, x), context.state.get(name, x), x)
        return self.deliver(frame, {name: context.state[name] for name in self._cameras}, context)


@register_shift("late", "image")
class Late(CameraShift):
    """Frames are this much older than the joints, rounded up to a control step."""

    unit = "s or steps"
    test_severity: ClassVar[Any] = 2

    _period: int

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._period = setup.interface.period

    def units(self) -> tuple[str, ...]:
        return ("steps", "s")

    def check_severity(self, value: float, unit: str) -> None:
        if value * (SECOND / self._period if unit == "s" else 1) > MAX_LATE:
            raise InputError(f"frames may be {MAX_LATE} control steps late at most, not {show(value, unit)}")

    def apply(self, frame: Frame, context: Context) -> Frame:
        """Until there is a frame that old, it is the episode's first. The dose leaves those steps out."""
        per_unit = SECOND / self._period if context.range.unit == "s" else 1
        kept = context.state.setdefault("frames", {})
        kept[str(context.step)] = {name: frame.signals[name] for name in self._cameras}
        steps = np.array(sorted(map(int, kept)))
        wanted = context.step - np.ceil(context.severity[:, 0] * per_unit - 1e-4)
        picked = steps[np.maximum(np.searchsorted(steps, wanted, side="right") - 1, 0)]
        images = {n: np.stack([kept[str(step)][n][row] for row, step in enumerate(picked)]) for n in self._cameras}
        for step in steps[steps <= context.step - np.ceil(np.max(context.range.high) * per_unit)][:-1]:
            del kept[str(step)]
        context.record("dose", (context.step - picked) / per_unit, wanted >= 0)
        return self.deliver(frame, images, context)
