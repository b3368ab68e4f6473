"""What real sensors do besides noise."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import Span, nanoseconds
from robustrl_ros.shifts.base import NotApplicable, Shift, register_shift
from robustrl_ros.shifts.directions import Axis, direction
from robustrl_ros.shifts.links import outage
from robustrl_ros.shifts.signal import SignalShift, Target, find_targets


@register_shift("quantise", "observation", "action")
class Quantise(SignalShift):
    """Rounds to multiples of the severity."""

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        step = np.where(context.severity > 0, context.severity, 1.0)
        return np.round(x / step) * step

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        super().measure(np.sqrt(12) * change, target, context)  # the step that gives this error on a busy signal


@register_shift("stuck", "observation", "action")
class Stuck(SignalShift):
    """Each element freezes by itself, for `duration` on average; the severity is the share of time frozen."""

    unit = "share"
    kinds = ("vector", "orientation", "discrete")
    limits = (0.0, 1.0)
    test_severity = 0.3
    dose_power = 1

    duration: Span = 10.0

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def frozen(self, target: Target, context: Context) -> np.ndarray:
        steps = nanoseconds(self.duration, context.interface.period) / context.interface.period
        if target.signal.kind == "orientation":
            return outage(context, target.name, 1, steps)
        return outage(context, target.name, target.width, steps)[:, target.columns]

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        frozen = self.frozen(target, context)
        context.record("dose", frozen.mean(axis=1), x.shape[1] * (context.step > 0))
        context.state[target.name] = np.where(frozen, context.state.get(target.name, x), x)
        held: np.ndarray = context.state[target.name]
        return held

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        """`perturb` has recorded it."""


@register_shift("repeat", "observation", "action")
class Repeat(Stuck):
    """A whole signal keeps its last value under a fresh stamp; the severity is the share of samples repeated."""

    duration: Span = 1.0

    def frozen(self, target: Target, context: Context) -> np.ndarray:
        steps = nanoseconds(self.duration, context.interface.period) / context.interface.period
        return outage(context, target.name, 1, steps)


@register_shift("tilt", "observation")
class Tilt(Shift):
    """The IMU is mounted askew by this angle, about `axis`: by default a horizontal one drawn each episode."""

    unit = "rad"
    limits = (-np.pi, np.pi)

    axis: Axis = "random"

    _turned: list[str]

    def prepare(self, setup: Setup) -> None:
        names = ("orientation", "angular_velocity", "linear_velocity")
        imu = {name: signal for name, signal in setup.interface.observations.items() if name in names}
        if not imu:
            raise NotApplicable("this plant has no IMU", "mode")
        self._turned = [t.name for t in find_targets(imu, setup.reads, self.spec.param, None, SignalShift.kinds)]

    def units(self) -> tuple[str, ...]:
        return ("rad",)

    def apply(self, frame: Frame, context: Context) -> Frame:
        axis = direction(self.axis, self.noise(context, "axis", 1, uniform=True))
        mount, changed = rotations.from_vector(context.severity * axis), {}
        for name in self._turned:
            x = frame.signals[name]
            seen = rotations.multiply(x, mount) if name == "orientation" else rotations.to_body(mount, x)
            changed[name] = np.where(context.severity != 0, seen, x)
        context.record("dose", context.severity)
        return frame.with_signals(changed)
