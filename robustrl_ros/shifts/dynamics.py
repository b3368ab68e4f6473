"""A plant that is not the one that the policy was trained on."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import one_of
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import show
from robustrl_ros.shifts.base import MAX_SEVERITY, NotApplicable, register_shift
from robustrl_ros.shifts.plant import PlantShift

PHYSICAL = (
    "gravity", "wind", "mass", "inertia", "com", "size", "friction", "damping", "dry_friction", "armature", "gear",
    "kp", "kd", "engine_power", "gear_ratio", "link_offset", "command_gain",
)  # fmt: skip


class ParameterShift(PlantShift):
    choices = PHYSICAL
    limits = (-MAX_SEVERITY, MAX_SEVERITY)
    test_param = "gravity"

    axis: Annotated[str, one_of("axis", "x", "y", "z")] | None = None

    _columns: np.ndarray

    def altered(self, values: np.ndarray, severity: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        width = self._parameter.nominal.shape[1]
        if self.axis and "xyz".index(self.axis) >= (width if width > 1 else 0):
            raise InputError(f"{self.spec.param} has no {self.axis} axis here", "axis")
        self._columns = np.array(["xyz".index(self.axis)]) if self.axis else np.arange(width)

    def reaches_parts(self) -> bool:
        return self.spec.param in ("friction", "size")

    def changed_entries(self) -> np.ndarray:
        return super().changed_entries() & np.isin(np.arange(self._parameter.nominal.shape[1]), self._columns)

    @property
    def nominal(self) -> np.ndarray:
        return self._parameter.nominal[self._rows][:, self._columns]

    def check_severity(self, value: float, unit: str) -> None:
        self._check(self.nominal, self.altered(self.nominal, np.array(value)), show(value, unit))

    def lowest(self, values: np.ndarray) -> np.ndarray:
        picked, strength, values = np.ix_(self._rows, self._columns), self.strength, values.copy()
        after = np.minimum(*(self.altered(values[picked], np.array(end)) for end in (strength.low, strength.high)))
        self._check(values[picked], after, "with the shifts before it, this")
        values[picked] = after
        return values

    def _check(self, before: np.ndarray, after: np.ndarray, cause: str) -> None:
        parameter = self._parameter
        if (wrong := parameter.too_low(after) & (after != before)).any():
            limit = f"{'above' if parameter.positive else 'at least'} {parameter.least:g}"
            raise InputError(f"{cause} takes {self.spec.param} to {after[wrong].min():g}; it must be {limit}")


@register_shift("scale", "dynamics")
class Scale(ParameterShift):
    """Multiplies a parameter."""

    unit = "factor"
    neutral = 1.0
    limits = (0.0, 1000.0)
    test_severity: ClassVar[Any] = 1.2

    independent: bool = False  # a draw for each joint or body, in place of one for all

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if not self.nominal.any():
            raise NotApplicable(f"{self.spec.param} is zero here, so a factor changes nothing; use `mode: set`", "mode")

    def reaches_parts(self) -> bool:
        return True

    def changed_entries(self) -> np.ndarray:
        return super().changed_entries() & (self._parameter.nominal != 0)

    def units(self) -> tuple[str, ...]:
        return ("factor",)

    def altered(self, values: np.ndarray, severity: np.ndarray) -> np.ndarray:
        return values * severity

    def factors(self, context: Context) -> np.ndarray:
        if not self.independent:
            return context.severity
        if self.strength.per_step or "places" not in context.state:
            context.state["places"] = context.random("rows").uniform(len(self._parameter.nominal))[:, self._rows]
        drawn = self.between(context.range.low, context.range.high, context.state["places"])
        blended: np.ndarray = 1 + context.state.get("share", 1.0) * (drawn - 1)
        return blended

    def measure(self, factors: np.ndarray, context: Context) -> None:
        context.record("dose", factors.mean(axis=1))

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        factors = self.factors(context)
        values[..., self._columns] *= factors[..., None]
        self.measure(factors, context)
        return values


@register_shift("uniform", "dynamics")
class UniformScale(Scale):
    """Multiplies a parameter by a factor drawn uniformly from a range."""

    needs_range = True
    test_severity = (0.7, 1.4)


@register_shift("loguniform", "dynamics")
class LogUniformScale(UniformScale):
    """Multiplies a parameter by a factor whose logarithm is uniform over a range."""

    limits = (1e-6, 10_000.0)

    def between(self, low: float, high: float, share: np.ndarray) -> np.ndarray:
        return low * (high / low) ** share


@register_shift("gauss", "dynamics")
class GaussScale(Scale):
    """Multiplies a parameter by a Gaussian factor about 1, never below 0.05; the severity is its standard deviation."""

    unit = "share"
    neutral = 0.0
    limits = (0.0, 10.0)
    test_severity = 0.2
    random_itself = True
    dose_power = 2

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def altered(self, values: np.ndarray, severity: np.ndarray) -> np.ndarray:
        return values  # no draw can leave the parameter's range

    def factors(self, context: Context) -> np.ndarray:
        draws = self.noise(context, "factor", len(self._parameter.nominal))
        return np.maximum(1 + context.severity * (draws[:, self._rows] if self.independent else draws[:, :1]), 0.05)

    def measure(self, factors: np.ndarray, context: Context) -> None:
        context.record("dose", ((factors - 1) ** 2).mean(axis=1))


@register_shift("translate", "dynamics")
class Translate(ParameterShift):
    """Adds to a parameter. On `com` and `wind` it acts along `axis`, x by default."""

    unit = "the parameter's"
    test_severity = 1.0

    def prepare(self, setup: Setup) -> None:
        if self.axis is None and self.spec.param in ("com", "wind") and self.spec.param in setup.parameters:
            self.axis = "x" if setup.parameters[self.spec.param].nominal.shape[1] > 1 else None
        super().prepare(setup)

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)

    def altered(self, values: np.ndarray, severity: np.ndarray) -> np.ndarray:
        return values + severity

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        values[..., self._columns] += context.severity[..., None]
        context.record("dose", context.severity)
        return values


@register_shift("set", "dynamics")
class Set(Translate):
    """Gives a parameter this value, in place of what came before. A schedule moves it there from its own."""

    neutral = "the plant's own value"
    test_severity = 11.0

    def altered(self, values: np.ndarray, severity: np.ndarray) -> np.ndarray:
        return np.full_like(values, severity)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        before, wanted = values[..., self._columns], context.severity[..., None]
        share = context.state.get("share", np.ones_like(context.severity))[..., None]
        after = values[..., self._columns] = np.where(share == 1, wanted, before + share * (wanted - before))
        context.record("dose", after.mean(axis=(1, 2)))
        return values


class Addition(PlantShift):
    """Adds its severity to a parameter that is otherwise zero."""

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        return values + context.severity[..., None]


@register_shift("payload", "dynamics")
class Payload(Addition):
    """A point mass at the centre of mass of each of `bodies`: by default the robot's `trunk`."""

    parameter = "payload"
    unit = "kg"
    limits = (0.0, 1000.0)
    test_severity = 2.0


@register_shift("rough", "dynamics")
class Rough(Addition):
    """Ground whose height is uniform within ± this, on a 25 cm grid that is drawn each episode."""

    parameter = "roughness"
    unit = "m"
    limits = (0.0, 0.3)
    test_severity = 0.02


@register_shift("weak", "dynamics")
class Weak(PlantShift):
    """The motors of `joints` lose this share of their torque; at 1 they are dead."""

    parameter = "gear"
    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 0.3

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        return values * (1 - context.severity[..., None])
