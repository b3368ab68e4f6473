"""`preflight --measured`: the user's own robot beside each margin.

The margins are found on the fitted robot, so each says how much further one parameter may go with all the others as
they were measured. It must reach past the end of that parameter's interval.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from robustrl_ros.results.summary import Check, Margin
from robustrl_ros.robots.measured import Estimate, Measured


class _Axis(NamedTuple):
    title: str
    parameter: str
    unit: str
    scales: bool  # its severity is a factor, and else an addition


AXES = {
    "gear": _Axis("motor strength", "strength", "", True),
    "dry_friction": _Axis("joint friction", "dry_friction", " N·m", True),
    "damping": _Axis("joint damping", "damping", " N·m·s", False),
    "payload": _Axis("load on the trunk", "added_mass", " kg", False),
    "joint_bias": _Axis("encoder offsets", "offset", " rad", False),
}


def _own(measured: Measured, parameter: str, trunk: str) -> tuple[Estimate, str] | None:
    """The robot's worst, and where that is."""
    if parameter == "added_mass":
        link = measured.links.get(trunk)
        known = link and link.added_mass and trunk not in measured.unidentified.get(parameter, ())
        return (link.added_mass, "") if known and link and link.added_mass else None
    if not (found := measured.known(parameter)):
        return None
    if parameter == "offset":  # the axis is a standard deviation over the joints
        size, doubt = np.sqrt(np.mean([(x.value**2, (x.high - x.value) ** 2) for x in found.values()], axis=0))
        return Estimate(size, size, size + doubt), " (root mean square)"
    joint = (min if parameter == "strength" else max)(found, key=lambda name: found[name].value)
    return found[joint], f" at {joint.removesuffix('_joint')}"


def measured_checks(measured: Measured, trunk: str, margins: Mapping[str, Margin]) -> Iterator[Check]:
    for name, axis in AXES.items():
        if (margin := margins.get(name)) is None:
            continue
        own, holds = _own(measured, axis.parameter, trunk), margin.holds
        if holds is None:
            yield Check(name=axis.title, met=False, found="not shown to hold even as it is", limit="")
        elif own is None:
            beyond = (
                f"{holds:.3g} times the model's" if axis.scales else f"{holds:.3g}{axis.unit} more than the model's"
            )
            yield Check(name=axis.title, met=True, found=f"yours was not measured; it holds at {beyond}", limit="")
        else:
            (estimate, where), falls = own, margin.end < margin.neutral
            reach = estimate.value * holds if axis.scales else estimate.value + holds
            edge = estimate.low if falls else estimate.high
            found = f"yours is {estimate.value:.3g}{axis.unit}{where}; it holds at {reach:.3g}{axis.unit}"
            found += ", the furthest tried" * (margin.fails is None)
            met = reach <= edge if falls else reach >= edge
            yield Check(name=axis.title, met=bool(met), found=found, limit=f"{edge:.3g}{axis.unit}, its interval's end")
