"""What is added to a signal: noise, offsets and drift."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import Seconds
from robustrl_ros.shifts.base import MAX_SEVERITY, NotApplicable, register_shift
from robustrl_ros.shifts.signal import SignalShift, Target

_EVERY_SIGNAL = ("observation", "action", "reward", "cost")


class Noise(SignalShift):
    additive = True
    random_itself = True
    resample = "per_step"

    def normal(self, target: Target, context: Context) -> np.ndarray:
        # Drawn for the whole signal, so that a joint's noise is the same whichever other joints are picked.
        return self.noise(context, target.name, target.width)[:, target.columns]


@register_shift("gauss", *_EVERY_SIGNAL)
class Gauss(Noise):
    """Gaussian noise; the severity is its standard deviation."""

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        return x + context.severity * self.normal(target, context)


@register_shift("bias", "observation", "action")
class Bias(Gauss):
    """An offset drawn once an episode for each element; the severity is its standard deviation."""

    resample = "per_episode"


@register_shift("uniform", *_EVERY_SIGNAL)
class Uniform(Noise):
    """Noise that is uniform within ± the severity."""

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        return x + context.severity * self.noise(context, target.name, target.width, uniform=True)[:, target.columns]

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        super().measure(np.sqrt(3) * change, target, context)


@register_shift("shift", *_EVERY_SIGNAL)
class Offset(SignalShift):
    """A constant added to every element."""

    additive = True
    limits = (-MAX_SEVERITY, MAX_SEVERITY)
    dose_power = 1

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        return x + context.severity

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        context.record("dose", change.mean(axis=1), change.shape[1])


@register_shift("relative", "observation")
class Relative(Noise):
    """Gaussian noise, as a share of each element's standard deviation in clean episodes."""

    unit = "share"

    _spread: dict[str, np.ndarray]

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._spread = {}
        for target in self._targets:
            episodes = [episode[target.name] for episode in setup.clean()]
            if target.signal.kind == "orientation":  # heading wanders without bound, so judge by the tilt
                tilt = rotations.down(np.concatenate(episodes))
                spread = np.full(3, np.sqrt(tilt.var(axis=0).sum() / 2))
            else:
                spread = np.concatenate(episodes).astype(float).std(axis=0).reshape(-1)
            self._spread[target.name] = np.where(spread > 1e-12, spread, 0.0)[target.columns]
        if not any(spread.any() for spread in self._spread.values()):
            raise NotApplicable("these signals never vary in clean episodes, so a share of their spread is nothing")

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        return x + context.severity * self._spread[target.name] * self.normal(target, context)

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        spread = self._spread[target.name]
        if spread.any():
            super().measure(change[:, spread > 0] / spread[spread > 0], target, context)


@register_shift("correlated", "observation", "action")
class Correlated(Noise):
    """Gaussian noise that forgets its past over `time_constant`; the severity is its standard deviation."""

    time_constant: Seconds = Field(0.2, gt=0)

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        level = self.normal(target, context)
        if target.name in context.state and self.strength.fresh_noise:
            kept = np.exp(-context.interface.dt / self.time_constant)
            level = kept * context.state[target.name] + np.sqrt(1 - kept**2) * level
        context.state[target.name] = level
        return x + context.severity * level


@register_shift("drift", "observation", "action")
class Drift(Noise):
    """An offset that walks at random from zero; the severity is its standard deviation after one second."""

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        stride = np.sqrt(context.interface.dt) * context.random(target.name).normal(target.width)[:, target.columns]
        walk = context.state[target.name] + stride if target.name in context.state else 0 * stride
        context.state[target.name] = walk
        return x + context.severity * walk

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        last = f"last {target.name}"
        if last in context.state:
            super().measure((change - context.state[last]) / np.sqrt(context.interface.dt), target, context)
        context.state[last] = change
