"""A scenario's `safety`. Its defaults are the `safety` of the robot's file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options
from robustrl_ros.core.units import Seconds, measured_in, parse
from robustrl_ros.robots.description import Length, Point

Angle = Annotated[float, measured_in("rad"), Field(gt=0)]
Share = Annotated[float, measured_in("ratio"), Field(gt=0, le=1)]

Check = tuple[np.ndarray, np.ndarray, str]
"""Whether each value is allowed, the values, and a sentence with `{value}` and, for joints, `{joint}`."""


CAPS = {
    "obs_delay": 0.1, "action_delay": 0.1, "obs_loss": 0.2, "action_loss": 0.2, "relative": 0.25,
    "joint_position": 0.01, "joint_velocity": 0.1, "joint_target": 0.01,
}  # fmt: skip
"""For a robot whose file gives no others."""


class Limits(Options):
    gate: bool = False  # in simulation. On hardware it is always on
    watchdog: Seconds = Field(0.06, ge=0.04, le=5)  # of silence from the robot, the policy, the gate or the bridge
    sensor_timeout: Seconds = Field(0.3, ge=0.04, le=5)  # the same, for slower topics such as odometry
    injected_gap: Seconds = Field(0.2, le=1)  # added to the wait for a command, under a shift that makes gaps
    max_step: Angle = 0.02  # of a target, in one control step
    overreach: Angle = 0.2  # a target this far outside its joint's range is a fault; a nearer one is clipped
    overtravel: Angle = 0.1  # by which a joint may be measured outside its range: stops give, and encoders have offsets
    max_speed: Annotated[float, measured_in("ratio")] = Field(0.5, gt=0, le=1.5)  # of each joint's own
    max_torque: Share = 1.0
    max_kp: float = Field(1000.0, gt=0)
    max_kd: float = Field(100.0, gt=0)
    caps: dict[str, float] = Field({})

    @field_validator("caps", mode="before")
    @classmethod
    def _with_units(cls, typed: Any) -> Any:
        if not isinstance(typed, dict):
            return typed
        caps = dict(CAPS)
        for name, cap in typed.items():
            with within(name):
                units = ["s"] if name.lower().endswith("_delay") else ["ratio", "rad", "rad/s", "m", "m/s", "px"]
                caps[name.lower()], unit = parse(cap, *units)
                if units == ["s"] and not unit:
                    raise InputError(f"give the time a unit, as in 60 ms, not {cap!r}")
        return caps

    def unset(self) -> list[str]:
        """The limits that have no default, and that the gate cannot do without."""
        return []

    def deadman_button(self, dry_run: bool) -> str | None:
        """The button that the operator must hold, where the driver has one."""
        return None

    def driver_checks(self, state: Signals) -> Iterator[Check]:
        """Of what only one maker's driver reports."""
        yield from ()


class LeggedLimits(Limits):
    max_tilt: Angle = 0.8
    max_body_rate: Annotated[float, measured_in("rad/s"), Field(gt=0)] = 6.0
    max_distance: Length = Field(10.0, gt=0)  # commanded, in one episode


class ArmLimits(Limits):
    workspace: tuple[Point, Point] | None = None  # the lowest and highest corner of the tool point's box
    table: Length | None = None  # the height of its top
    table_margin: Length = Field(0.01, ge=0)  # that the arm keeps from it, to stop in
    max_tool_speed: Annotated[float, measured_in("m/s"), Field(gt=0, le=3)] | None = None
    max_contact_force: Annotated[float, measured_in("N"), Field(gt=0)] | None = None

    @field_validator("workspace")
    @classmethod
    def _ordered(cls, corners: tuple[Point, Point]) -> tuple[Point, Point]:
        if any(low >= high for low, high in zip(*corners, strict=True)):
            raise InputError("write [[x, y, z], [x, y, z]], with the lower corner first")
        return corners

    def unset(self) -> list[str]:
        return [
            name
            for name in ("workspace", "table", "max_tool_speed", "max_contact_force")
            if getattr(self, name) is None
        ]
