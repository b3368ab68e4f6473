"""Quantities as people type them. Everything inside the harness is SI, and times are integer nanoseconds."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator

from robustrl_ros.core import commas
from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.stored import is_typed

SECOND = 1_000_000_000
LONGEST = 7 * 24 * 3600  # seconds; keeps every time far inside int64 nanoseconds

_DEGREE = math.pi / 180
_UNITS = {
    "s": ("s", 1.0), "sec": ("s", 1.0), "ms": ("s", 1e3), "us": ("s", 1e6), "µs": ("s", 1e6), "min": ("s", 1 / 60),
    "step": ("steps", 1.0), "steps": ("steps", 1.0), "Hz": ("Hz", 1.0),
    "m": ("m", 1.0), "cm": ("m", 1e2), "mm": ("m", 1e3), "m/s": ("m/s", 1.0), "cm/s": ("m/s", 1e2),
    "m/s^2": ("m/s^2", 1.0), "m/s²": ("m/s^2", 1.0),
    "rad": ("rad", 1.0), "mrad": ("rad", 1e3), "deg": ("rad", 1 / _DEGREE), "°": ("rad", 1 / _DEGREE),
    "rad/s": ("rad/s", 1.0), "deg/s": ("rad/s", 1 / _DEGREE),
    "kg": ("kg", 1.0), "g": ("kg", 1e3), "N": ("N", 1.0), "Nm": ("Nm", 1.0), "%": ("ratio", 1e2),
    "px": ("px", 1.0), "J": ("J", 1.0), "kJ": ("J", 1e-3), "rad/s^3": ("rad/s^3", 1.0),
}  # fmt: skip  # spelling: (SI unit, how many of it make one of that unit)
SI_UNITS = frozenset(unit for unit, _ in _UNITS.values()) - {"steps"}
_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s].*)?")

Typed = float | str
"""A number, or a number and a unit in one string."""


class Quantity(NamedTuple):
    value: float
    unit: str  # SI, or "" where none was typed


def parse(typed: object, *allowed: str) -> Quantity:
    """Read `0.03`, `30ms` or `3e1 MS`. A unit, if there is one, must measure one of the `allowed` SI units."""
    text = str(typed).strip().replace("\u2212", "-")
    match = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    if commas.has_comma(text):
        raise InputError(f"{text[:80]!r} has a comma; write decimals with a point, and a range as [low, high]")
    if not match or not math.isfinite(float(match[1])):
        raise InputError(f"expected a finite number, with or without a unit, not {text[:80]!r}")
    if not match[2]:
        return Quantity(float(match[1]), "")
    spellings = [spelling for spelling, (unit, _) in _UNITS.items() if unit in allowed]
    if not spellings:
        raise InputError(f"{text!r} has a unit, but this takes a plain number")
    unit, per_unit = _UNITS[choose("unit", match[2], spellings)]
    return Quantity(float(match[1]) / per_unit, unit)


def check_units_given(typed: Sequence[object]) -> None:
    """Refuse quantities of which only some have a unit: `[-2, 2 cm]` does not mean -2 m. Zero needs none."""
    flat = [x for item in typed for x in (item if isinstance(item, list | tuple) else [item])]
    if is_typed() and any(isinstance(item, str) for item in flat):
        try:
            quantities = [parse(item, "steps", *SI_UNITS) for item in flat]
        except InputError:
            return
        bare = [item for item, (value, unit) in zip(flat, quantities, strict=True) if value and not unit]
        if bare and (others := [item for item, own in zip(flat, quantities, strict=True) if own.unit]):
            which = "both ends" if len(flat) == 2 else "all of them"
            raise InputError(f"{others[0]} has a unit and {bare[0]} has none; give {which} their unit")


def check_whole_steps(time: Quantity) -> None:
    """Where a plain number counts control steps, a plain fraction is more likely meant as seconds."""
    if not time.unit and time.value % 1 and is_typed():
        raise InputError(f"{time.value:g} needs its unit here: write `{time.value:g} s` or `{time.value:g} steps`")


def nanoseconds(typed: Typed, period: int) -> int:
    """A time in which a plain number counts control steps."""
    value, unit = parse(typed, "s", "steps")
    return round(value * (SECOND if unit == "s" else period))


def show(value: float, unit: str) -> str:
    """A value for people to read."""
    if unit == "s" and abs(value) < 1:
        return f"{value * 1e3:.4g} ms"
    return f"×{value:.4g}" if unit == "factor" else f"{value:.4g} {'' if unit == 'ratio' else unit}".strip()


def readable(value: float, unit: str) -> str:
    """As `show`, with a share in percent and an angle also in degrees. Conditions are named by `show` alone."""
    if unit == "ratio":
        return f"{100 * value:.4g} %"
    if unit in ("rad", "rad/s") and value:
        return f"{show(value, unit)} ({value / _DEGREE:.3g} {unit.replace('rad', 'deg')})"
    return show(value, unit)


def in_signal_units(budget: float, scales: Mapping[str, Sequence[Any]]) -> str:
    """The most that an attacker with this budget may change each signal. `scales` are from `Shift.signal_scales`."""
    signals: dict[str, list[str]] = {}
    for name, (least, most, unit) in scales.items():
        amount = " to ".join(dict.fromkeys(f"{budget * scale:.3g}" for scale in (least, most)))
        signals.setdefault(f"{amount} {unit}".strip() + " by element" * (" to " in amount), []).append(name)
    return ", ".join(f"{amount} in {' and '.join(names)}" for amount, names in signals.items())


def show_time(low: float, high: float, period: int) -> str:
    """A time or a range of times, given in seconds, and the control steps that it makes."""
    ends = dict.fromkeys((low, high))
    steps = " to ".join(f"{end * SECOND / period:.4g}" for end in ends)
    return f"{' to '.join(show(end, 's') for end in ends)} ({steps} step{'s' * (steps != '1')})"


def measured_in(*units: str) -> BeforeValidator:
    """Makes a float field accept a string with a unit. A plain number is SI."""
    return BeforeValidator(lambda typed: parse(typed, *units).value)


def _plausible(seconds: float) -> float:
    if not 0 <= seconds <= LONGEST:
        raise InputError(f"a time must lie between 0 and {LONGEST} s, not {seconds:g} s")
    return seconds


def _span(typed: object) -> Typed:
    check_whole_steps(time := parse(typed, "s", "steps"))
    value = _plausible(time.value)
    return f"{value!r} {time.unit or 'steps'}" if time.unit == "s" or value % 1 else value


Seconds = Annotated[float, measured_in("s"), AfterValidator(_plausible)]
"""A field in seconds: `10`, `10 s` or `500 ms`."""

Span = Annotated[Typed, BeforeValidator(_span)]
"""A field that `nanoseconds` reads: `12` (control steps), `2.5 steps` or `240 ms`."""


def spans(model: type[BaseModel]) -> list[str]:
    """The names of the fields that are a `Span`."""
    (reader,) = get_args(Span)[1:]
    fields = model.model_fields.items()
    return [name for name, field in fields if reader in field.metadata or Span in get_args(field.annotation)]
