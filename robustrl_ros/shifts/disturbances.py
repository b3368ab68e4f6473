"""What happens to a plant during an episode: pushes, process noise and an uneven control period."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import SECOND, Span, nanoseconds, parse, show
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.directions import Axis, direction
from robustrl_ros.shifts.latency import exponential_grains
from robustrl_ros.shifts.plant import PlantShift
from robustrl_ros.shifts.spec import ShiftSpec

MAX_KICK = 20.0  # m/s


@register_shift("push", "dynamics")
class Push(PlantShift):
    """A kick in `velocity`, or a `force` for `duration`, once in `every`, along `axis` or a drawn heading."""

    choices = ("velocity", "force")
    unit = "m/s or N"
    every_step = True
    test_severity = "20 N"

    every: Span | None = None  # 5 s, or half of a shorter episode
    start: Span | None = None  # of the first push; half of `every`
    duration: Span | None = None  # of a force; 0.1 s
    axis: Axis = "random"

    _times: tuple[int, int, int]

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        if spec.param is None:
            typed = spec.severity[-1] if isinstance(spec.severity, list) else spec.severity
            try:
                force = parse(typed, "m/s", "N").unit == "N"
            except InputError as error:
                raise InputError(error.problem, "severity") from None
            spec = spec.model_copy(update={"param": "force" if force else "velocity"})
        return super().expand(spec)

    @classmethod
    def parameter_of(cls, spec: ShiftSpec) -> str:
        return "kick" if spec.param == "velocity" else "force"

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        period, length = setup.interface.period, setup.interface.duration
        if self.duration is not None and self.spec.param == "velocity":
            raise InputError("a kick in m/s has none; give the severity in N for a lasting force", "duration")
        every = max(min(5 * SECOND, length // 2), period) if self.every is None else nanoseconds(self.every, period)
        start = every // 2 if self.start is None else nanoseconds(self.start, period)
        duration = min(SECOND // 10, every) if self.duration is None else nanoseconds(self.duration, period)
        if every < period or not 0 < duration <= every:
            raise InputError("must be one control step or more, and no less than `duration`", "every")
        if start > length - period:
            raise NotApplicable(f"the first push, at {show(start / SECOND, 's')}, comes after the episode's last step")
        if self.axis == "y" and self._parameter.nominal.shape[1] == 2:
            raise InputError("this plant moves in the plane of x and z", "axis")
        self._times = (every, start, max(duration, period))

    def changed_entries(self) -> np.ndarray:
        axes = "xz" if self._parameter.nominal.shape[1] == 2 else "xyz"
        return super().changed_entries() & [axis in ("xy" if self.axis == "random" else self.axis) for axis in axes]

    def timed_options(self) -> dict[str, int]:
        names = ("every", "start") if self._parameter.momentary else ("every", "start", "duration")
        return dict(zip(names, self._times, strict=False))

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)

    def check_severity(self, value: float, unit: str) -> None:
        if unit == "m/s" and value > MAX_KICK:
            raise InputError(f"a kick may be {MAX_KICK:g} m/s at most; for a force, write `{value:g} N`")

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        every, start, duration = self._times
        state, since = context.state, context.now - start
        number = np.where(since >= 0, since // every, -1)
        begun = number > state.get("number", -1)
        draw = 2 * context.random("heading").uniform(1) - 1
        state["number"], state["heading"] = number, np.where(begun[:, None], draw, state.get("heading", draw))
        on = begun if self._parameter.momentary else begun | ((since >= 0) & (since % every < duration))
        if not on.any():
            return values
        way = direction(self.axis, state["heading"])
        if values.shape[2] == 2:  # a planar plant: x and z
            way = np.sign(way[:, ::2])
        context.record("dose", context.severity, on)
        return values + (on[:, None] * context.severity * way)[:, None]


@register_shift("process_noise", "dynamics")
class ProcessNoise(PlantShift):
    """Gaussian noise at each control step on the joints' true `position`, `velocity` or `torque`."""

    choices = ("position", "velocity", "torque")
    unit = "rad, rad/s, or share of the torque limit"
    test_param = "velocity"
    random_itself = True
    resample = "per_step"
    every_step = True
    dose_power = 2

    @classmethod
    def parameter_of(cls, spec: ShiftSpec) -> str:
        return f"{spec.param}_noise"

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        noise = context.severity * self.noise(context, "", len(self._parameter.nominal))[:, self._rows]
        context.record("dose", (noise * noise).sum(axis=1) / noise.shape[1])
        return values + noise[..., None]


@register_shift("substep", "latency")
class Substep(PlantShift):
    """Each control period is the nominal one plus an exponential draw with this mean, in whole physics steps."""

    parameter = "extra_substeps"
    unit = "s or steps"
    test_severity = "0.5 steps"
    random_itself = True
    resample = "per_step"
    every_step = True

    _interface: Interface

    def prepare(self, setup: Setup) -> None:
        if setup.interface.substeps == 1:
            raise NotApplicable("this plant has no physics steps of its own, so its period cannot vary", "mode")
        super().prepare(setup)
        self._interface = setup.interface

    def units(self) -> tuple[str, ...]:
        return ("steps", "s")

    def check_severity(self, value: float, unit: str) -> None:
        if value / (self._interface.dt if unit == "s" else 1) > 10:
            raise InputError(f"the mean may be 10 control steps at most, not {show(value, unit)}")

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        interface = context.interface
        per_unit = (SECOND if context.range.unit == "s" else interface.period) / interface.physics_step
        extra = exponential_grains(self, context, per_unit)
        context.record("dose", extra / per_unit)
        return values + extra[:, None, None]
