"""What an identification gives the user: a table, a robot file, and a scenario with ranges to randomise over."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.bags.sysid.identification import JOINT_PARAMETERS, Identification
from robustrl_ros.engine.scenario import FORMAT as SCENARIO_FORMAT
from robustrl_ros.report.blocks import Listing
from robustrl_ros.robots.description import FORMAT
from robustrl_ros.robots.measured import Estimate, Measured

_HEADINGS = ("strength", "armature (kg·m²)", "friction (N·m)", "damping (N·m·s)", "offset (rad)")


def _shown(estimate: Estimate, scale: float = 1.0) -> str:
    half = scale * (estimate.high - estimate.value)
    digits = max(-int(np.floor(np.log10(half) - 0.3)), 0)
    return f"{scale * estimate.value:.{digits}f} ± {half:.{digits}f}"


def joint_table(measured: Measured) -> Listing:
    rows = [
        [joint.removesuffix("_joint")]
        + [
            "?" if joint in measured.unidentified.get(name, ()) else _shown(getattr(own, name))
            for name in JOINT_PARAMETERS
        ]
        for joint, own in measured.joints.items()
    ]
    note = "With 95 % intervals. A ? is what this bag cannot tell: there the file is near the model's own value."
    return Listing("Joints", ["joint", *_HEADINGS], rows, note=note)


def sentences(found: Identification) -> Iterator[str]:
    measured = found.measured
    assert measured.command_delay
    used = [f"{found.hanging:.0f} s in which it hangs from the link {found.hung_from}, with its limbs clear"] * bool(
        found.hanging
    )
    used += [f"{found.standing:.0f} s in which it stands, which hides what its legs do"] * bool(found.standing)
    yield f"Taken as a {found.robot.name}, from {', and '.join(used)}."
    yield (
        f"On {found.held_out:.0f} s that were held out, the torque is {found.torque:.3g} N·m (root mean square). "
        f"The model misses it by {found.nominal_error:.2g}, and the fitted one by {found.fitted_error:.2g}."
    )
    yield f"Command delay: {_shown(measured.command_delay, 1e3)} ms, from sending a command to hearing its effect."
    loads = [f"{name} {_shown(own)} kg" for name, own in measured.loads().items()]
    yield f"Added mass: {', '.join(loads) or 'none is shown'}."
    if found.trunk in measured.unidentified.get("added_mass", ()):
        yield f"It cannot tell a load on {found.trunk}. Weigh any that it has, and edit that link's `added_mass`."
    if len(measured.known("strength")) < len(measured.joints) / 2:
        yield "It cannot tell most motors' strength, so a weak one would not show. Hang it, and excite it for a minute."
    yield "Assumed: most links weigh within 3 % of the model's. Strength, armature and friction scale with that."


def robot_file(found: Identification, out: Path) -> dict[str, Any]:
    return {"format": FORMAT, "like": _from(out, found.robot.reference), "measured": found.keys}


def _from(out: Path, robot: str) -> str:
    return os.path.relpath(robot, out.resolve().parent) if Path(robot).is_absolute() else robot


def left_out(measured: Measured) -> list[str]:
    """Of the ranges."""
    unknown = [name for name in JOINT_PARAMETERS if not measured.known(name)]
    return [f"The bag could not tell {', '.join(unknown)}, so give those ranges of your own."] * bool(unknown)


def ranges(found: Identification, out: Path) -> dict[str, Any]:
    """On the robot as it is modelled. A range spans the intervals of all the joints with one type of motor."""
    robot, measured, shifts = found.robot, found.measured, list[dict[str, Any]]()
    assert measured.command_delay
    delay = [f"{1e3 * end:.3g} ms" for end in measured.command_delay[1:]]
    shifts.append({"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": delay})
    kinds = [motor.joints for motor in robot.motors.values()]
    for joints in filter(None, (*kinds, [joint for joint in robot.joints if not robot.motor_of(joint)])):
        for name in ("strength", "armature", "dry_friction", "damping"):
            if known := measured.known(name, joints):
                span = [min(each.low for each in known.values()), max(each.high for each in known.values())]
                each = _dynamics("scale", "gear", span, independent=True) if name == "strength" else None
                shifts.append((each or _dynamics("set", name, span)) | {"joints": list(joints)})
    for link, load in measured.loads().items():
        shifts.append(_dynamics("translate", "mass", [load.low, load.high], bodies=link))
    if offsets := [each.value for each in measured.known("offset").values()]:
        spread = float(f"{np.sqrt(np.mean(np.square(offsets))):.2g}")
        shifts.append({"channel": "observation", "mode": "bias", "param": "joint_position", "severity": spread})
    return {
        "format": SCENARIO_FORMAT, "description": f"The {robot.name}, randomised over what was measured of one.",
        "robot": _from(out, robot.reference), "task": "walk", "policy": robot.examples.policy or "YOUR_POLICY",
        "shifts": shifts,
    }  # fmt: skip


def _dynamics(mode: str, param: str, severity: list[float], **more: Any) -> dict[str, Any]:
    return {"channel": "dynamics", "mode": mode, "param": param, "severity": severity, **more}
