"""What gave way first, on a legged robot. Each rule gives the moment at which its evidence began."""

from __future__ import annotations

import functools

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.interface import Interface
from robustrl_ros.diagnosis.evidence import (
    DELIVERED,
    HELD,
    Evidence,
    asked_torques,
    at_stops,
    averaged,
    bad_input,
    first,
    gave,
    listed,
    oscillation,
    ranked,
)  # fmt: skip
from robustrl_ros.diagnosis.feet import Feet
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.tasks.base import Task

CALM = 1.0  # s within the nominal bounds, after which whatever came before has been recovered from
TILTED, LOWERED, HURRIED, OFF_PACE = 0.1, 0.05, 1.5, 0.15  # beyond the nominal: rad, a share, a factor and m/s
LEAST_SHOVE = 0.02  # m/s in a step
LEAST_ASKED = 0.04  # of a motor's limit
SLIDING, GROUNDED, LOOKED_AT = 0.15, 0.012, 3.0  # m/s; m above the ground; s from the trouble's start
CREEPING = 0.08  # m/s
SWING, LEAST_SWING = 1.25, 0.12  # times the nominal swing; rad
SAG, STRAIN = 0.03, 1.25  # of the height; times the nominal torque


def _rms(x: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.square(x).mean(axis=1)))


class _Motion:
    """Of one episode."""

    def __init__(self, trace: Trace) -> None:
        true, self.trace = trace.true, trace
        self.height = true["base_position"][:, 2] - (true["ground_height"][:, 0] if "ground_height" in true else 0)
        self.tilt = rotations.tilt(true["orientation"])
        self.speed = averaged(_rms(true["joint_velocity"]), trace.steps(HELD))
        error = averaged(true.get("velocity_error", np.zeros((len(trace), 2)))[:, :2], trace.steps(0.5))
        self.off_pace = np.hypot(*error.T)


class LeggedRules:
    def __init__(self, task: Task, interface: Interface, own_gains: bool) -> None:
        self.robot, self.interface, self.own_gains = (robot := task.robot), interface, own_gains
        self.joints = list(robot.joints)
        self.limits, self.ranges = robot.column("max_effort"), robot.column("range")

    @functools.cached_property
    def feet(self) -> Feet:
        return Feet(self.robot)

    def __call__(self, trace: Trace, nominal: Trace | None, fell: bool) -> Evidence:
        own, usual = _Motion(trace), _Motion(nominal) if nominal else None
        start, rough = self._trouble_starts(own, usual) if usual else (0, 0)
        found = [
            bad_input(trace, nominal, self.interface, start),
            self._pushed(trace, start),
            self._tripped(trace, start),
            self._saturated(trace, nominal, start),
            self._at_stop(trace, nominal, start),
            self._slipped(trace, start),
            *([self._sagged(own, usual, start), self._oscillated(own, usual, rough)] if usual else []),
        ]
        otherwise = Evidence("unknown" if fell else "lost_reference", start)
        earliest = min(filter(None, found), key=lambda evidence: evidence.row, default=otherwise)
        return (earliest.cause == "oscillated" and self._crept(trace, earliest.row)) or earliest

    def _trouble_starts(self, own: _Motion, usual: _Motion) -> tuple[int, int]:
        """Where its last calm second begins, and nearly ends."""
        rough = (own.tilt > usual.tilt.max() + TILTED) | (own.height < (1 - LOWERED) * usual.height.min())
        rough[-len(own.speed) :] |= own.speed > HURRIED * usual.speed.max()
        under_way = own.trace.first + np.arange(len(own.off_pace)) > own.trace.steps(CALM)
        rough[-len(own.off_pace) :] |= under_way & (own.off_pace > np.median(usual.off_pace) + OFF_PACE)
        calm = np.flatnonzero(averaged(rough, own.trace.steps(CALM)) == 0)
        if not (len(calm) and rough[calm[-1] :].any()):
            return 0, 0
        return int(calm[-1]), int(calm[-1]) + own.trace.steps(CALM - HELD)

    def _pushed(self, trace: Trace, start: int) -> Evidence | None:
        shove = trace.true.get("shove", np.zeros((1, 1)))[:, 0]
        if (row := first(shove > LEAST_SHOVE, start)) is None:
            return None
        return Evidence("pushed", row, f"by {shove[row : row + trace.steps(0.5)].sum():.2g} m/s")

    def _tripped(self, trace: Trace, start: int) -> Evidence | None:
        if (row := first(stubbed := trace.true.get("stubbed", np.zeros((1, 1))) > 0, start)) is None:
            return None
        return Evidence(
            "tripped", row, listed([foot for foot, hit in zip(self.robot.feet, stubbed[row], strict=True) if hit])
        )

    def _shortfall(self, trace: Trace) -> tuple[np.ndarray, np.ndarray]:
        """For each window and joint: the torque that the gains asked for, and how much of it came."""
        true, asked, steps = trace.true, asked_torques(trace, self.interface)[1:], trace.steps(HELD)
        return averaged(np.abs(asked), steps), averaged(true["joint_effort"][1:] * np.sign(asked), steps)

    def _saturated(self, trace: Trace, nominal: Trace | None, start: int) -> Evidence | None:
        def short(asked: np.ndarray, given: np.ndarray) -> np.ndarray:
            return (asked > LEAST_ASKED * self.limits) & (given < DELIVERED * asked)

        if (self.own_gains and not nominal) or not np.isfinite(trace.true["joint_effort"]).all():
            return None
        asked, given = self._shortfall(trace)
        shown = short(asked, given) & ~(nominal is not None and short(*self._shortfall(nominal)).mean(axis=0) > 0.1)
        if (row := first(shown, start)) is None:
            return None
        rows = slice(row, row + trace.steps(0.5))
        joints = ranked(self.joints, shown[rows].sum(axis=0), 0.6)
        at = self.joints.index(joints[0])
        share = given[rows, at][shown[rows, at]].sum() / asked[rows, at][shown[rows, at]].sum()
        return Evidence("saturated", row + 1, gave(joints, share), joints)

    def _at_stop(self, trace: Trace, nominal: Trace | None, start: int) -> Evidence | None:
        stopped = at_stops(trace, self.ranges) & ~(nominal is not None and at_stops(nominal, self.ranges).any(axis=0))
        if (row := first(shown := averaged(stopped, trace.steps(HELD)) > 0.99, start)) is None:
            return None
        joints = ranked(self.joints, shown[row : row + trace.steps(0.3)].sum(axis=0))
        return Evidence("joint_stop", row, listed(joints), joints)

    def _slipped(self, trace: Trace, start: int) -> Evidence | None:
        """Even its slowest foot moves, and is on the ground."""
        rows = slice(start, start + trace.steps(LOOKED_AT))
        if not self.robot.feet or len(trace) - start < 3 or not np.isfinite(trace.true["base_position"]).all():
            return None
        feet = self.feet.positions(trace, rows)
        speeds = np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=2) / trace.dt
        falling = np.abs(np.diff(feet[..., 2], axis=0)) / trace.dt > 0.25 * speeds
        ground = trace.true["ground_height"][rows][1:] if "ground_height" in trace.true else 0.0
        grounded = (feet[1:, :, 2] - ground < self.feet.sole + GROUNDED) & ~falling
        sliding = grounded & (speeds.min(axis=1, keepdims=True) > SLIDING)
        if (row := first(averaged(sliding.any(axis=1), trace.steps(1.5 * HELD)) > 0.6)) is None:
            return None
        row = first(sliding, row) or row
        distances = (sliding * speeds)[row : row + trace.steps(0.5)].sum(axis=0) * trace.dt
        detail = f"{listed(ranked(self.robot.feet, distances))} slid {100 * distances.max():.0f} cm in 0.5 s"
        return Evidence("slipped", start + row + 1, detail)

    def _crept(self, trace: Trace, until: int) -> Evidence | None:
        """Near its limit of friction, the planted foot slides slowly all along, and the legs then flail."""
        rows = slice(max(until - trace.steps(CALM), 0), until + trace.steps(0.2))
        if not self.robot.feet or until < trace.steps(HELD) or not np.isfinite(trace.true["base_position"]).all():
            return None
        feet = self.feet.positions(trace, rows)
        speeds = np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=2) / trace.dt
        ground = trace.true["ground_height"][rows][1:, 0] if "ground_height" in trace.true else 0.0
        planted = feet[1:, :, 2][np.arange(len(speeds)), speeds.argmin(axis=1)] - ground < self.feet.sole + GROUNDED
        if not planted.any() or (speed := np.median(speeds.min(axis=1)[planted])) < CREEPING:
            return None
        return Evidence("slipped", rows.start, f"the planted foot kept sliding at {100 * speed:.0f} cm/s")

    def _sagged(self, own: _Motion, usual: _Motion, start: int) -> Evidence | None:
        """It sank under more torque than usual, with no more motion, and never rose again."""
        trace, low = own.trace, own.height < (1 - SAG) * usual.height.min()
        if not low[-1]:
            return None
        row = max(len(low) - int(np.argmin(low[::-1])) if not low.all() else 0, start)
        rows = slice(max(row - trace.steps(HELD), 0), row + trace.steps(HELD) // 2)
        strain, ordinary = (np.abs(each.true["joint_effort"]) / self.limits for each in (trace, usual.trace))
        strained = strain[rows].mean() > STRAIN * ordinary.mean()
        if not (strained and _rms(trace.true["joint_velocity"][start : row + 1]).mean() < HURRIED * usual.speed.mean()):
            return None
        joints = ranked(self.joints, strain[rows].mean(axis=0) - ordinary.mean(axis=0))
        began = max(first(own.height < (1 - SAG / 3) * usual.height.min(), rows.start) or row, start)
        return Evidence("sagged", began, f"most at {listed(joints)}", joints)

    def _oscillated(self, own: _Motion, usual: _Motion, start: int) -> Evidence | None:
        least = np.maximum(SWING * np.ptp(usual.trace.true["joint_position"], axis=0), LEAST_SWING)
        return oscillation(own.trace, self.joints, least, start, 2)
