"""A robot file's `measured`: how one robot differs from its model. `calibrate --dynamics` writes it."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options
from robustrl_ros.core.units import measured_in, parse

MAX_DELAY = 0.2  # s


class Estimate(NamedTuple):
    """A value, and its 95 % interval."""

    value: float
    low: float
    high: float


def _between(least: float, most: float, *units: str) -> BeforeValidator:
    def read(typed: Any) -> Estimate:
        parts = typed if isinstance(typed, list | tuple) else [typed] * 3
        if len(parts) != 3:
            raise InputError("expected one value, or [value, low, high]")
        found = Estimate(*(parse(part, *units).value for part in parts))
        if not found.low <= found.value <= found.high:
            raise InputError(f"{found.value:g} lies outside its interval; write [value, low, high]")
        if not least <= found.value <= most:
            raise InputError(f"expected {' '.join([f'{least:g} to {most:g}', *units])}, not {found.value:g}")
        return found

    return BeforeValidator(read)


_Shift = Annotated[float, measured_in("m"), Field(ge=-1, le=1)]


class MeasuredJoint(Options):
    """What is left out stays as in the model."""

    strength: Annotated[Estimate, _between(0.05, 5, "ratio")] | None = None  # the torque given over that asked for
    armature: Annotated[Estimate, _between(0, 100)] | None = None  # kg·m²
    dry_friction: Annotated[Estimate, _between(0, 1000, "Nm")] | None = None
    damping: Annotated[Estimate, _between(0, 1000)] | None = None  # N·m·s/rad
    offset: Annotated[Estimate, _between(-0.5, 0.5, "rad")] | None = None  # what its encoder reads, less the angle


class MeasuredLink(Options):
    added_mass: Annotated[Estimate, _between(-1000, 1000, "kg")] | None = None
    com_shift: tuple[_Shift, _Shift, _Shift] = (0.0, 0.0, 0.0)  # in the link's frame
    inertia: float = Field(1.0, gt=0, le=100)  # a factor


class Measured(Options):
    command_delay: Annotated[Estimate, _between(0, MAX_DELAY, "s")] | None = None
    joints: dict[str, MeasuredJoint] = Field({}, max_length=200)
    links: dict[str, MeasuredLink] = Field({}, max_length=1000)
    unidentified: dict[str, list[str]] = Field({})  # by parameter: where it is assumed more than measured

    def known(self, parameter: str, joints: Collection[str] | None = None) -> dict[str, Estimate]:
        """By joint, where it was measured. `joints` leaves out all others."""
        unknown = self.unidentified.get(parameter, ())
        found = {name: getattr(own, parameter) for name, own in self.joints.items() if joints is None or name in joints}
        return {name: estimate for name, estimate in found.items() if estimate and name not in unknown}

    def loads(self) -> dict[str, Estimate]:
        """By link: the added masses whose intervals leave out zero."""
        masses = {name: own.added_mass for name, own in self.links.items()}
        return {name: mass for name, mass in masses.items() if mass and mass.low * mass.high > 0}
