"""The linear filters of a robot's sensor pipeline."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from robustrl_ros.core.arrays import Array, like
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import State
from robustrl_ros.core.units import measured_in
from robustrl_ros.defenses.base import Defense, register_defense
from robustrl_ros.defenses.calibration import clean_episodes, per_radian


@register_defense("low_pass")
class LowPass(Defense):
    """A Butterworth filter, which starts settled on the episode's first value."""

    cutoff: Annotated[float, measured_in("Hz"), Field(gt=0)] | None = None  # by default, a fifth of the control rate
    order: int = Field(1, ge=1, le=2)

    _coefficients: tuple[list[float], list[float], list[float]]

    def prepare(self, setup: Setup) -> None:
        from scipy.signal import butter, lfilter_zi

        super().prepare(setup)
        rate = 1 / setup.interface.dt
        if self.cutoff and not rate / 1000 <= self.cutoff < rate / 2:
            raise InputError(
                f"must be from {rate / 1000:g} Hz to below half the control rate, {rate / 2:g} Hz, not "
                f"{self.cutoff:g} Hz",
                "cutoff",
            )
        b, a = butter(self.order, self.cutoff or rate / 5, fs=rate)
        self._coefficients = b.tolist(), a.tolist(), lfilter_zi(b, a).tolist()

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        b, a, settled = self._coefficients
        delays = [state[f"z{i}"] if f"z{i}" in state else settled[i] * x for i in range(self.order)] + [0.0]
        y = b[0] * x + delays[0]
        state.update({f"z{i}": b[i + 1] * x - a[i + 1] * y + delays[i + 1] for i in range(self.order)})
        return y


@register_defense("action_low_pass")
class ActionLowPass(LowPass):
    """A Butterworth filter on the policy's actions."""

    edge = "action"


@register_defense("kalman")
class Kalman(Defense):
    """A steady-state Kalman filter for each element's value and rate, driven by random acceleration.

    The acceleration is measured in clean episodes. `sigma` is the sensor noise to expect, in the signal's unit.
    """

    sigma: float | None = Field(None, gt=0, le=1e6)  # by default, a tenth of each element's clean deviation

    _gains: dict[str, tuple[np.ndarray, np.ndarray]]

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._gains = {}
        for name, signal in self._targets.items():
            episodes = clean_episodes(setup, name)
            bends = np.concatenate([np.diff(x, 2, axis=0) for x in episodes])
            if not len(bends):
                raise InputError("the clean episodes are under three steps long, too short to calibrate it")
            noise = self.sigma * per_radian(signal) if self.sigma else 0.1 * np.concatenate(episodes).std(axis=0)
            # A second difference is the mean of two steps' accelerations. The gains are Kalata's closed form.
            index = np.sqrt(2 * (bends**2).mean(axis=0)) / np.maximum(noise, 1e-12)
            root = np.where(index > 0, 4 / (4 + index + np.sqrt(8 * index + index**2)), 0.5)
            self._gains[name] = 1 - root**2, 2 * (1 - root) ** 2

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        of_value, of_rate = self._gains[name]
        rate = state.get("rate", 0.0)  # a step
        expected = state.get("value", x) + rate
        state["value"] = expected + like(of_value, x) * (x - expected)
        state["rate"] = rate + like(of_rate, x) * (x - expected)
        return state["value"]
