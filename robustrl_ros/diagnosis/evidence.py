"""What a rule finds, and the rules that hold for any robot or environment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.interface import Interface
from robustrl_ros.diagnosis.traces import Trace

CAUSES = {
    "slipped": "a foot slipped",
    "tripped": "a foot caught",
    "saturated": "a motor saturated",
    "joint_stop": "a joint hit its stop",
    "oscillated": "a loop oscillated",
    "pushed": "it was pushed over",
    "sagged": "it sagged",
    "lost_reference": "it lost the reference",
    "bad_input": "an input left its nominal range",
    "missed": "it missed",
    "dropped": "it lost its grip",
    "collided": "it collided",
    "too_late": "it was too late",
    "unknown": "the cause is unknown",
}
NAMED = 4  # joints, at most, in a detail
BEYOND, BEYOND_SHARE = 1.5, 0.3  # scales outside the range, in this share of a window's steps
HELD = 0.16  # s for which most evidence must last
DELIVERED = 0.7  # of the torque asked for, below which a motor is saturated
PARTED = 0.1  # rad
AT_STOP = 0.01  # of a joint's range


@dataclass(frozen=True)
class Evidence:
    cause: str
    row: int  # of the trace, at which it first showed
    detail: str = ""
    joints: tuple[str, ...] = ()  # those that showed it, the worst first
    signal: str = ""


def averaged(x: np.ndarray, steps: int) -> np.ndarray:
    """The mean of each window of `steps` rows, at the row where it begins. A short trace is one window."""
    steps, sums = min(steps, len(x)), np.cumsum(np.concatenate([np.zeros_like(x[:1], float), np.nan_to_num(x)]), axis=0)
    return np.asarray((sums[steps:] - sums[:-steps]) / steps)


def first(shown: np.ndarray, start: int = 0) -> int | None:
    """The first row from `start` on with anything true."""
    rows = np.nonzero(shown[start:])[0]
    return start + int(rows[0]) if len(rows) else None


def ranked(names: Sequence[str], levels: np.ndarray, share: float = 0.5) -> tuple[str, ...]:
    """Those with at least `share` of the highest level, the highest first."""
    return tuple(names[at] for at in np.argsort(-levels, kind="stable") if levels[at] >= share * levels.max())


def listed(names: Sequence[str], most: int = NAMED) -> str:
    shown = ", ".join(name.removesuffix("_joint").removesuffix("_link") for name in names[:most])
    return shown + f" and {len(names) - most} more" * (len(names) > most)


def bad_input(trace: Trace, nominal: Trace | None, interface: Interface, start: int = 0) -> Evidence | None:
    """What the policy was sent lay far outside all that was true, in this episode and in the nominal one."""
    found = []
    for name, seen in trace.seen.items():
        signal, known = interface.observations[name], [each.true[name] for each in (trace, nominal) if each]
        true, labels = np.concatenate(known), signal.labels or [f"element {at}" for at in range(signal.size)]
        if signal.kind == "orientation":
            seen, true, labels = rotations.down(seen), rotations.down(true), ()
        if not np.isfinite(true).all():
            continue
        usual = known[-1] if signal.kind != "orientation" else true[-len(known[-1]) :]
        margin = BEYOND * (np.ptp(usual, axis=0) / 6 + 1e-6 if interface.is_gymnasium else signal.scale)
        lately = [true[np.maximum(np.arange(len(seen)) - age, 0)] for age in range(0, trace.steps(0.5), 2)]
        low, high = (
            np.minimum(np.min(lately, axis=0), usual.min(axis=0)),
            np.maximum(np.max(lately, axis=0), usual.max(axis=0)),
        )
        beyond = np.nan_to_num(np.maximum(low - seen, seen - high) / margin)
        row = first(averaged((beyond > 1).any(axis=1), trace.steps(2 * HELD)) >= BEYOND_SHARE, start)
        if row is not None:
            row = first(beyond > 1, row) or row
            levels = beyond[row : row + trace.steps(2 * HELD)].clip(0).mean(axis=0)
            worst = ranked(labels, levels) if labels else ()
            joints = worst if name.startswith("joint_") else ()
            detail = f"{name}{': ' * bool(worst)}{listed(worst)}"
            found.append((row, -levels.max(), Evidence("bad_input", row, detail, joints, name)))
    return min(found, key=lambda each: each[:2])[2] if found else None


def asked_torques(trace: Trace, interface: Interface) -> np.ndarray:
    """By the policy's own gains."""
    true, actions = trace.true, interface.actions
    error = true["applied_target"] - true["joint_position"]
    return np.asarray(actions["kp"].center * error - actions["kd"].center * true["joint_velocity"])


def gave(joints: Sequence[str], share: float) -> str:
    return f"{listed(joints)} gave {max(share, 0):.0%} of the torque asked"


def at_stops(trace: Trace, ranges: np.ndarray, share: float = AT_STOP) -> np.ndarray:
    """(steps, joints)"""
    position, (low, high) = trace.true["joint_position"], ranges.T
    with np.errstate(invalid="ignore"):  # a joint without limits
        return np.asarray(np.minimum(position - low, high - position) < share * np.minimum(high - low, 2 * np.pi))


def turning_points(x: np.ndarray, least: float) -> list[int]:
    """The rows at which `x` turns, having moved by `least` and then going back by as much."""
    turns, way, top, bottom, values = list[int](), 0, 0, 0, x.tolist()
    for row, value in enumerate(values):
        top, bottom = row if value > values[top] else top, row if value < values[bottom] else bottom
        if way >= 0 and values[top] - value >= least:
            turns, way, bottom = turns + [top] * bool(way), -1, row
        elif way <= 0 and value - values[bottom] >= least:
            turns, way, top = turns + [bottom] * bool(way), 1, row
    return turns


def oscillation(trace: Trace, joints: Sequence[str], least: np.ndarray, start: int, turns: int) -> Evidence | None:
    """Of joints that turn at least `turns` times, each time by their `least`."""
    position = trace.true["joint_position"][start:]
    swings = np.ptp(position, axis=0) / least
    found = {at: turning_points(position[:, at], least[at]) for at in np.flatnonzero(swings >= 1).tolist()}
    if not (found := {at: rows for at, rows in found.items() if len(rows) >= turns}):
        return None
    levels = np.zeros(len(joints))
    for at, rows in found.items():
        levels[at] = np.abs(np.diff(position[rows, at])).sum() / least[at]
    rows, named = found[int(levels.argmax())], ranked(joints, levels)
    frequency = 1 / (2 * np.median(np.diff(rows)) * trace.dt)
    return Evidence(
        "oscillated", start + min(own[0] for own in found.values()), f"{listed(named)} at {frequency:.1f} Hz", named
    )


def parting(trace: Trace, twin: Trace) -> int | None:
    """The first row at which the two episodes plainly differ: a joint by `PARTED`, or else anything by that share."""
    rows, offset = np.arange(len(trace)), trace.first - twin.first
    rows = rows[(rows + offset >= 0) & (rows + offset < len(twin))]
    names = (
        ["joint_position"] if "joint_position" in trace.true else [x for x in trace.true if x.startswith("observation")]
    )
    for name in names[:1]:
        scale = 1 if name == "joint_position" else np.ptp(twin.true[name], axis=0) + 1e-6
        row = first(np.abs(trace.true[name][rows] - twin.true[name][rows + offset]) > PARTED * scale)
        return None if row is None or (row == 0 and max(trace.first, twin.first)) else int(rows[row])  # or earlier
    return None
