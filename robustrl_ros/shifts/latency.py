"""Delays on the way to the policy, to the motors and to a learner."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import per_row
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.stage import Context, Setup, Severity
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.shifts.base import NotApplicable, Shift, register_shift
from robustrl_ros.shifts.spec import ShiftSpec

MAX_STEPS = 1000
_EDGES = {"obs_delay": "observation", "action_delay": "action", "reward_delay": "learner"}


class Latency(Shift):
    unit = "s or steps"
    test_severity: ClassVar[Any] = 2
    test_param: ClassVar[str | None] = "action_delay"

    _interface: Interface

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        with within("param"):
            params = [choose("delay", spec.param, _EDGES)] if spec.param else ["obs_delay", "action_delay"]
        return [spec.model_copy(update={"param": param}) for param in params]

    @property
    def edge(self) -> str:
        return _EDGES[str(self.spec.param)]

    def prepare(self, setup: Setup) -> None:
        self._interface = setup.interface

    def units(self) -> tuple[str, ...]:
        return ("steps", "s")

    def nanoseconds(self, unit: str) -> int:
        """In one of `unit`."""
        return SECOND if unit == "s" else self._interface.period

    def check_severity(self, value: float, unit: str) -> None:
        if value * self.nanoseconds(unit) > MAX_STEPS * self._interface.period:
            raise InputError(f"a delay may be {MAX_STEPS} control steps at most, not {show(value, unit)}")


@register_shift("fixed", "latency")
class Fixed(Latency):
    """A constant delay, rounded up to a physics step."""

    delays = True
    whole_steps: ClassVar[bool] = False  # a range of whole steps gives only whole steps

    @property
    def grain(self) -> int:
        return self._interface.period if self.edge == "learner" else self._interface.physics_step

    def check_severity(self, value: float, unit: str) -> None:
        super().check_severity(value, unit)
        period = self._interface.period
        steps = value * self.nanoseconds(unit) / period
        if self.grain == period and abs(steps - round(steps)) > 1e-4:
            why = "rewards come once a step" if self.edge == "learner" else "this plant has no finer physics steps"
            raise NotApplicable(
                f"{show(value, unit)} is not a whole number of {show(period / SECOND, 's')} control steps, and "
                f"{why}; use whole steps" + ("" if self.edge == "learner" else " or `mode: interp`")
            )

    def grains(self, context: Context, per_unit: float) -> np.ndarray:
        """This step's delay, given the grains in one unit of severity."""
        ends = context.range
        whole = self.whole_steps and ends.unit == "steps" and (ends.low % 1 == 0) & (ends.high % 1 == 0)
        stride = np.where(whole, per_unit, 1.0)
        low, high = (np.ceil(end * per_unit / stride - 1e-4) for end in (ends.low, ends.high))
        drawn = low + np.floor(context.state["place"] * (high - low + 1))  # both ends are as likely as the rest
        return np.ceil(drawn * stride * context.state.get("share", 1.0) - 1e-4)[:, 0]

    def constant_lag(self, severity: Severity) -> np.ndarray | None:
        if self.random_itself or self.strength.schedule or np.any(severity.low != severity.high):
            return None
        grains = np.ceil(np.ravel(severity.low) * (self.nanoseconds(severity.unit) / self.grain) - 1e-4)
        return np.asarray(grains.astype(np.int64) * self.grain)

    def begin(self, context: Context) -> np.ndarray:
        super().begin(context)
        unit, grain = self.nanoseconds(context.range.unit), self.grain
        lag: np.ndarray = self.grains(context, unit / grain).astype(np.int64) * grain
        context.state["lag"] = lag
        return lag

    def apply(self, frame: Frame, context: Context) -> Frame:
        lag = context.state["lag"]
        context.record("dose", lag / self.nanoseconds(context.range.unit))
        if self.edge != "learner":
            return Frame(frame.signals, frame.sampled, frame.due + lag)
        return frame.with_signals({"reward": _owed(frame, lag // self.grain, context)})


def _owed(frame: Frame, steps: np.ndarray, context: Context) -> np.ndarray:
    """A late reward adds to those that fall due with it, and the last step pays all that is left: none is lost."""
    owed = context.state.get("owed", np.zeros((len(steps), 0)))
    owed = np.pad(owed, ((0, 0), (0, max(steps.max() + 1 - owed.shape[1], 0))))
    owed[np.arange(len(steps)), steps] += frame.signals["reward"]
    context.state["owed"] = owed[:, 1:]
    return np.where(frame.signals["done"], owed.sum(axis=1), owed[:, 0])


@register_shift("buffer", "latency")
class Buffer(Fixed):
    """Each frame's delay is drawn from a range: whole steps if given in steps. The newest frame that is due wins."""

    resample = "per_step"
    needs_range = True
    test_severity = (1, 3)
    whole_steps = True


@register_shift("jitter", "latency")
class Jitter(Fixed):
    """Each frame is late by an exponential draw with this mean, on top of any other delay."""

    random_itself = True
    resample = "per_step"
    test_severity = 1

    def check_severity(self, value: float, unit: str) -> None:
        Latency.check_severity(self, value, unit)

    def grains(self, context: Context, per_unit: float) -> np.ndarray:
        return exponential_grains(self, context, per_unit)


def exponential_grains(shift: Shift, context: Context, per_unit: float) -> np.ndarray:
    """An exponential draw with the severity as its mean, rounded at random so that it keeps that mean."""
    draw, rounding = (shift.noise(context, "lateness", 2, uniform=True).T + 1) / 2
    return np.floor(-np.log1p(-draw) * context.severity[:, 0] * per_unit + rounding)


@register_shift("interp", "latency")
class Interp(Latency):
    """A delay by interpolating between control steps. It also smooths the signal, as no real link does."""

    test_severity = "1.5 steps"

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if self.edge == "learner":
            raise NotApplicable("rewards cannot be interpolated; use `mode: fixed`", "param")

    def apply(self, frame: Frame, context: Context) -> Frame:
        interface, state, unit = context.interface, context.state, self.nanoseconds(context.range.unit)
        lag = np.round(context.severity[:, 0] * unit).astype(np.int64)
        length = int(np.max(context.range.high) * unit // interface.period) + 2
        signals = interface.observations if self.edge == "observation" else interface.actions

        def remember(key: str, x: np.ndarray, before: np.ndarray) -> np.ndarray:
            kept = state.get(key, before[:, None])
            history: np.ndarray = np.concatenate([kept[:, 1 - length :], x[:, None]], axis=1)
            state[key] = history
            return history

        times = remember("times", context.now, context.now - interface.period)
        rows, wanted = np.arange(len(lag)), context.now - lag
        after = np.clip((times < wanted[:, None]).sum(axis=1), 1, times.shape[1] - 1)
        gap = np.maximum(times[rows, after] - times[rows, after - 1], 1)
        back = np.clip((times[rows, after] - wanted) / gap, 0, 1)
        changed = {}
        for name, signal in signals.items():
            x = frame.signals[name]
            rest = x if self.edge == "observation" else np.full_like(x, signal.center)
            history = remember(name, x, rest)
            newer, older, weight = history[rows, after], history[rows, after - 1], per_row(back, x)
            if signal.kind == "orientation":
                older = rotations.turned(newer, weight * rotations.between(newer, older))
            elif signal.continuous:
                older = (newer + weight * (older - newer)).astype(x.dtype)
            changed[name] = np.where(weight > 0, older, newer)
        context.record("dose", lag / unit)
        return Frame({**frame.signals, **changed}, frame.sampled - lag, frame.due)
