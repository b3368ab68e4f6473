"""Shifts of where a task's goal and objects start."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.directions import Axis, direction
from robustrl_ros.shifts.plant import PlantShift
from robustrl_ros.shifts.spec import ShiftSpec

OF_TASKS = ("goal", "object")  # what the built-in tasks lay out. Each is the name of its own parameter


def position_of(name: str) -> str:
    """The parameter that displaces an object by x, y and z.

    For one of the user's, it has two more columns: the part of x and y whose direction was drawn. The simulator may
    turn that part to where there is room.
    """
    return name.lower() if name.lower() in OF_TASKS else f"position of {name.lower()}"


def yaw_of(name: str) -> str:
    """The parameter that turns an object about the vertical."""
    return f"yaw of {name.lower()}"


class LayoutShift(PlantShift):
    """Its `param` is an object's name."""

    choices = OF_TASKS

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        if spec.param is None:
            raise InputError(f"{spec.mode} needs one; choose from goal, object, or an object of the `scene`", "param")
        return [spec.model_copy(update={"param": spec.param.strip().lower()})]

    def prepare(self, setup: Setup) -> None:
        if self.parameter_of(self.spec) not in setup.parameters:
            names = [name.partition(" of ")[2] or name for name in setup.parameters]
            specs = [self.spec.model_copy(update={"param": name}) for name in dict.fromkeys(names)]
            have = [str(spec.param) for spec in specs if self.parameter_of(spec) in setup.parameters]
            if self.spec.param not in OF_TASKS:
                raise NotApplicable(unknown(f"object to {self.spec.mode}", self.spec.param, have), "param")
            others = f"; it has {', '.join(have)}" * bool(have)
            raise NotApplicable(f"this plant has no {self.spec.param} to shift{others}", "param")
        super().prepare(setup)

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)


@register_shift("move", "semantic")
class Move(LayoutShift):
    """Moves the `goal` or an object this far, along `axis` or in a horizontal direction drawn each episode."""

    unit = "m"
    limits = (-1.0, 1.0)
    test_severity = 0.05
    test_param = "goal"

    axis: Axis = "random"

    @classmethod
    def parameter_of(cls, spec: ShiftSpec) -> str:
        return position_of(str(spec.param))

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        move = context.severity * direction(self.axis, self.noise(context, "way", 1, uniform=True))
        drawn = move[:, :2] * (self.axis == "random")
        return values + np.concatenate([move, drawn], axis=1)[:, None, : values.shape[2]]


@register_shift("turn", "semantic")
class Turn(LayoutShift):
    """Turns an object of your scene by this angle, anticlockwise about the vertical through its origin."""

    unit = "rad"
    limits: ClassVar[tuple[float, float]] = (-np.pi, np.pi)
    test_severity = 0.5
    test_param = "object"

    @classmethod
    def parameter_of(cls, spec: ShiftSpec) -> str:
        return yaw_of(str(spec.param))

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        return values + context.severity[..., None]
