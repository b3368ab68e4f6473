"""How severe shifts may be on hardware. A shift counts towards one or more caps, and those that share one add up."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from robustrl_ros.attacks.shift import Adversarial
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.units import show
from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.binding import BoundShift
from robustrl_ros.shifts.signal import SignalShift

UNTESTED = "--allow-untested-severity"
_DELAYS = {"fixed": 1, "buffer": 1, "interp": 1, "lag": 1, "jitter": 3}  # 95 % of jitter is within three means
_OTHER_DELAYS = {"late": "image_delay", "inference": "image_delay", "chunk_length": "image_delay"}  # all age a frame
_LOSSES = ("drop", "burst_loss", "stuck", "repeat")
_AMPLITUDES = ("gauss", "bias", "uniform", "shift", "correlated", "drift", "quantise", "oppose", "deadband", "backlash")


def exposure(shift: Shift, interface: Interface) -> dict[str, float]:
    """What a shift counts towards each cap, in SI units. One that we do not know has a cap of its mode's name."""
    mode, strength, side = shift.spec.mode, shift.strength, "obs" if shift.edge == "observation" else "action"
    most = max(abs(strength.low - strength.neutral), abs(strength.high - strength.neutral))
    if mode in _DELAYS:
        return {f"{side}_delay": _DELAYS[mode] * most * (1 if strength.unit == "s" else interface.dt)}
    if mode in _OTHER_DELAYS:
        return {_OTHER_DELAYS[mode]: most * (1 if strength.unit == "s" else interface.dt)}
    if mode in _LOSSES:
        return {f"{side}_loss": most}
    if isinstance(shift, Adversarial):
        return {part.target.name: most * float(part.scale.max()) for part in shift.budget(strength.unit).parts}
    if isinstance(shift, SignalShift) and mode in _AMPLITUDES:
        grown = math.sqrt(max(interface.steps * interface.dt, 1)) if mode == "drift" else 1
        return {target.name: most * grown for target in shift.targets}
    return {"orientation" if mode == "tilt" else mode: most}


def totals(shifts: Sequence[BoundShift], interface: Interface) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for shift in shifts:
        for name, amount in exposure(shift.stage, interface).items():
            found[name] += amount
    return dict(found)


def check_caps(shifts: Sequence[BoundShift], interface: Interface, caps: Mapping[str, float]) -> None:
    for name, total in totals(shifts, interface).items():
        labels = " with ".join(shift.label for shift in shifts if name in exposure(shift.stage, interface))
        if name not in caps:
            raise InputError(f"{labels} has no cap on hardware; give it one as `safety.caps.{name}`")
        if total > caps[name] * (1 + 1e-9):
            asked, cap = (show(x, "s" if name.endswith("_delay") else "") for x in (total, caps[name]))
            raise InputError(f"{labels} comes to {asked}, and on hardware `safety.caps.{name}` is {cap}")


def makes_gaps(shift: Shift) -> bool:
    """Whether commands come unevenly under it."""
    return shift.spec.mode in ("drop", "burst_loss") or (
        shift.delays and shift.constant_lag(shift.stated_range()) is None
    )
