"""Frames that never arrive."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import Span, nanoseconds
from robustrl_ros.shifts.base import Shift, register_shift


def outage(context: Context, use: str, width: int, steps: float) -> np.ndarray:
    """Which of `width` things are out at this step: a share `context.severity` of the time, never at the first step.

    Outages of one step come independently. Longer ones follow Gilbert's two-state chain and last `steps` on
    average, or longer where the share leaves less than a step between them.
    """
    share, draw, key = context.severity, context.random(use).uniform(width), f"out {use}"
    if context.step == 0:
        return np.zeros(draw.shape, dtype=bool)
    if steps <= 1 or key not in context.state:
        out = draw < share
    else:
        rate = np.minimum(1 / np.maximum(steps * (1 - share), 1e-12), 1 / np.maximum(share, 1e-12))
        out = np.where(context.state[key], draw >= rate * (1 - share), draw < rate * share) & (share > 0)
    context.state[key] = out
    return out


@register_shift("drop", "observation", "action")
class Drop(Shift):
    """Loses whole frames, each by itself; the severity is the share lost."""

    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 0.3

    def prepare(self, setup: Setup) -> None:
        if self.spec.param is not None:
            raise InputError(f"{self.spec.mode} loses whole frames; to freeze one signal, use repeat", "param")

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def burst(self, context: Context) -> float:
        return 1.0

    def apply(self, frame: Frame, context: Context) -> Frame:
        lost = outage(context, "frames", 1, self.burst(context))[:, 0]
        context.record("dose", lost, context.step > 0)
        return frame.without(lost)


@register_shift("burst_loss", "observation", "action")
class BurstLoss(Drop):
    """Loses frames in bursts that last `duration` on average; the severity is the share lost."""

    duration: Span = 5.0

    def burst(self, context: Context) -> float:
        return nanoseconds(self.duration, context.interface.period) / context.interface.period
