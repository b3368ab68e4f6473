"""Why a robot on a fixed base failed. Its episodes never end early, so the rules read the whole of one."""

from __future__ import annotations

import functools

import numpy as np

from robustrl_ros.core.interface import Interface
from robustrl_ros.diagnosis.evidence import (
    DELIVERED,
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
)
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.simulators.nominal_arm import NominalArm
from robustrl_ros.simulators.reflexes import SpeedLimits
from robustrl_ros.tasks.base import Task

NEARLY = 1.2  # times a speed, since a reflex trips between two control steps
CLOSED, IN_HAND, LET_GO = 0.015, 0.025, 0.015  # m: that the fingers close by; from the tool; further off than it was
ENDING = 0.25  # s at the end, which show whether it was still on its way
STILL, CLOSING = 0.03, 0.005  # rad/s of any joint; m/s of the fingers
LEAST_SWING, TURNS = 0.01, 3  # rad; reversals in the second half
PRESSING = 0.08  # of a motor's limit, which no friction explains
LOOKS = 30  # at the torques, in an episode


class ArmRules:
    def __init__(self, task: Task, interface: Interface, own_gains: bool) -> None:
        self.robot, self.own_gains = task.robot, own_gains
        self.interface, self.joints, self.ranges = interface, list(task.robot.joints), task.robot.column("range")
        self.limits = task.robot.column("max_effort")
        self.objects = {name: position for name, (position, _) in task.object_poses().items() if position != "goal"}

    def __call__(self, trace: Trace, nominal: Trace | None, fell: bool) -> Evidence:
        found = [bad_input(trace, nominal, self.interface), self._reflex(trace), self._grasp(trace)]
        has_other_gains = self._saturated(nominal) if nominal else self.own_gains
        if not has_other_gains:
            found.append(self._saturated(trace))
        if earliest := min(filter(None, found), key=lambda evidence: evidence.row, default=None):
            return earliest
        swing = np.full(len(self.joints), LEAST_SWING)
        return (
            self._at_stop(trace)
            or oscillation(trace, self.joints, swing, len(trace) // 2, TURNS)
            or self._blocked(trace)
            or self._unfinished(trace)
        )

    @functools.cached_property
    def _arm(self) -> NominalArm | None:
        """Of one that adds gravity's torques by itself."""
        return NominalArm(self.robot) if self.robot.torque_rate and self.robot.tool and self.robot.model else None

    def _saturated(self, trace: Trace) -> Evidence | None:
        rows = np.arange(trace.steps(0.1), len(trace), max(len(trace) // LOOKS, 1))
        asked, given = asked_torques(trace, self.interface)[rows], trace.true["joint_effort"][rows]
        if arm := self._arm:
            for torques, pose in zip(asked, trace.true["joint_position"][rows], strict=True):
                arm.move(pose)
                torques += arm.gravity
        short = (np.abs(asked) > PRESSING * self.limits) & (given * np.sign(asked) < DELIVERED * np.abs(asked))
        if len(rows) < 3 or (at := first(shown := averaged(short, 3) > 0.99)) is None:
            return None
        joints = ranked(self.joints, shown.sum(axis=0))
        worst = self.joints.index(joints[0])
        share = np.median(given[short[:, worst], worst] / asked[short[:, worst], worst])
        return Evidence("saturated", int(rows[at]), gave(joints, share), joints)

    def _reflex(self, trace: Trace) -> Evidence | None:
        if (row := first(trace.true.get("reflex", np.zeros((1, 1))) > 0)) is None or not self.robot.reflexes:
            return None
        speeds = NEARLY * trace.true["joint_velocity"][row]
        shares = np.abs(speeds) / self.robot.column("max_speed")
        if shares.max() > 1:
            swinging = oscillation(trace, self.joints, np.full(len(shares), 5 * LEAST_SWING), 0, TURNS)
            joints = ranked(self.joints, shares, 0.9)
            return swinging or Evidence("unknown", row, f"{listed(joints)} passed its speed limit", joints)
        if (nearing := SpeedLimits(self.robot).passed(trace.true["joint_position"][row], speeds)).any():
            joints = ranked(self.joints, nearing * 1.0)
            return Evidence("joint_stop", row, f"{listed(joints)} came to it too fast, which tripped a reflex", joints)
        return Evidence("collided", row, "a contact tripped a reflex")

    def _grasp(self, trace: Trace) -> Evidence | None:
        """The first time that the fingers close, they hold nothing, or later lose what they held."""
        true, signals = trace.true, {name: signal for name, signal in self.objects.items() if signal in trace.true}
        if not (signals and {"gripper_width", "tool_position"} <= true.keys()):
            return None
        width = true["gripper_width"][:, 0]
        shut = (np.maximum.accumulate(width) - width > CLOSED)[:-1] & (np.diff(width) > -CLOSING * trace.dt)
        if (closed := first(shut)) is None:
            return None
        gaps = {name: np.linalg.norm(true[signal] - true["tool_position"], axis=1) for name, signal in signals.items()}
        name = min(gaps, key=lambda name: gaps[name][closed])
        gap, nearest = gaps[name], gaps[name][max(closed - trace.steps(0.2), 0) : closed + 1].min()
        if nearest > IN_HAND:
            return Evidence("missed", closed, f"the fingers closed {100 * gap[closed]:.1f} cm from the {name}")
        if (lost := first(gap > nearest + LET_GO, closed)) is None or width[lost] > width[closed] + CLOSED:
            return None  # it held on, or it let go
        moved = np.linalg.norm(true[signals[name]][lost] - true[signals[name]][closed])
        return Evidence("dropped", lost, f"the {name}, after moving it {100 * moved:.0f} cm")

    def _at_stop(self, trace: Trace) -> Evidence | None:
        stopped = at_stops(trace, self.ranges)
        if not stopped[-1].any():
            return None
        joints = ranked(self.joints, stopped[-1] * stopped.mean(axis=0))
        return Evidence("joint_stop", first(stopped[:, self.joints.index(joints[0])]) or 0, listed(joints), joints)

    def _blocked(self, trace: Trace) -> Evidence | None:
        """At the end it pushes, with open fingers, and hardly moves."""
        true, width = trace.true, trace.true.get("gripper_width", np.zeros((1, 1)))
        slow = np.abs(true["joint_velocity"]).max(axis=1, keepdims=True) < 5 * STILL
        pressing = (
            averaged(slow & (np.abs(asked_torques(trace, self.interface)) > PRESSING * self.limits), trace.steps(0.5))
            > 0.99
        )
        if not pressing[-1].any() or width.max() - width[-1, 0] > CLOSED:
            return None
        return Evidence("collided", first(pressing) or 0, "it stayed pressed against something")

    def _unfinished(self, trace: Trace) -> Evidence:
        true, rows = trace.true, slice(-trace.steps(ENDING) - 1, None)
        reward, width = true["reward"][1:, 0], true.get("gripper_width", np.zeros((len(trace), 1)))[rows, 0]
        moving = np.abs(true["joint_velocity"][rows]).max() > STILL or np.ptp(width) > CLOSING * ENDING
        if moving and len(reward) and reward[-1] >= 0.98 * reward.max():
            return Evidence("too_late", len(trace) - 1, "it was still getting nearer when time ran out")
        targets = [
            signal for signal in ("goal", *self.objects.values()) if true.get(signal, np.zeros((0, 0))).shape[1] == 3
        ]
        if not targets or "tool_position" not in true:
            return Evidence("unknown" if moving else "missed", len(trace) - 1)
        gaps = np.linalg.norm(true[targets[0]] - true["tool_position"], axis=1)
        detail = f"the tool ended {100 * gaps[-1]:.1f} cm from the {targets[0].removesuffix('_position')}"
        return Evidence("missed", int(gaps.argmin()), detail)
