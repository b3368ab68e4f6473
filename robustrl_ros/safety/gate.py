"""The safety gate: what a robot may be told, and the states in which it must stop.

It judges a batch. Each method that judges returns a reason for each episode, which is empty where all is well. A
comparison is always written so that NaN fails it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.limits import ArmLimits, Check, LeggedLimits, Limits

DISTANCE_MARGIN = 0.1  # m


class Gate:
    def __init__(self, robot: Robot, limits: Limits) -> None:
        self.limits, self.joints = limits, list(robot.joints)
        self.low, self.high = robot.column("range").T
        self.speed = limits.max_speed * robot.column("max_speed")
        self.torque = limits.max_torque * robot.column("max_effort")
        self._gains_unknown = robot.column("kp") == 0

    def inspect(self, state: Signals) -> list[str]:
        """What only hardware reports is judged where it is there."""
        checks = itertools.chain(self.limits.driver_checks(state), self._state_checks(state))
        return self._reasons(checks, len(state["joint_position"]))

    def refuse(self, command: Signals) -> list[str]:
        """A command that is not merely too large, but shows that something has gone wrong."""
        return self._reasons(self._command_checks(command), len(command["joint_target"]))

    def limit(self, command: Signals, state: Signals) -> dict[str, np.ndarray]:
        """The nearest command within the torque, step and position limits. Where they conflict, the later wins."""
        kp, kd, last = command["kp"], command["kd"], state["applied_target"]
        with np.errstate(divide="ignore", invalid="ignore"):
            idle = state["joint_position"] + kd * state["joint_velocity"] / kp  # the target that asks for no torque
            target = np.clip(command["joint_target"], idle - self.torque / kp, idle + self.torque / kp)
        target = np.where((kp > 0) & np.isfinite(target), target, command["joint_target"])
        target = np.clip(target, last - self.limits.max_step, last + self.limits.max_step)
        return {**command, "joint_target": np.clip(target, self.low, self.high)}

    def _reasons(self, checks: Iterator[Check], batch: int) -> list[str]:
        reasons = [""] * batch
        with np.errstate(invalid="ignore"):
            for allowed, values, sentence in checks:
                if allowed.all():
                    continue
                for row, column in np.argwhere(~allowed.reshape(batch, -1)).tolist():
                    value, joint = values.reshape(batch, -1)[row, column], self.joints[column % len(self.joints)]
                    reasons[row] = reasons[row] or sentence.format(value=value, joint=joint)
        return reasons

    def _state_checks(self, state: Signals) -> Iterator[Check]:
        q, speed, torque = state["joint_position"], np.abs(state["joint_velocity"]), np.abs(state["joint_effort"])
        within = (q >= self.low - self.limits.overtravel) & (q <= self.high + self.limits.overtravel)
        yield within, q, "{joint} is at {value:.3g} rad, outside its range (`overtravel`)"
        yield speed <= self.speed, speed, "{joint} moves at {value:.3g} rad/s (`max_speed`)"
        # Without gains, no target can be clipped to a torque. Not every driver reports one.
        yield ~(self._gains_unknown & (torque > self.torque)), torque, "{joint} exerts {value:.3g} Nm (`max_torque`)"

    def _command_checks(self, command: Signals) -> Iterator[Check]:
        limits = self.limits
        for name, x in command.items():
            yield np.isfinite(x), x, f"a command came with {{value}} in {name}"
        target = command["joint_target"]
        within = (target >= self.low - limits.overreach) & (target <= self.high + limits.overreach)
        yield within, target, "{joint} was told to go to {value:.3g} rad, far outside its range (`overreach`)"
        for name, most in (("kp", limits.max_kp), ("kd", limits.max_kd)):
            gain = command[name]
            yield (gain >= 0) & (gain <= most), gain, f"{{joint}} was given a {name} of {{value:.3g}} (`max_{name}`)"


class LeggedGate(Gate):
    limits: LeggedLimits

    def _state_checks(self, state: Signals) -> Iterator[Check]:
        limits, tilt = self.limits, rotations.tilt(state["orientation"])
        yield tilt <= limits.max_tilt, tilt, "the base is tilted by {value:.3g} rad (`max_tilt`)"
        rate = np.abs(state["angular_velocity"])
        yield rate <= limits.max_body_rate, rate, "the base turns at {value:.3g} rad/s (`max_body_rate`)"
        if "commanded_distance" in state:
            distance = state["commanded_distance"]
            sentence = "it has been told to walk {value:.3g} m (`max_distance`)"
            yield distance <= limits.max_distance + DISTANCE_MARGIN, distance, sentence
        yield from super()._state_checks(state)


class ArmGate(Gate):
    limits: ArmLimits

    def __init__(self, robot: Robot, limits: Limits) -> None:
        super().__init__(robot, limits)
        self._kinematics = Kinematics(robot)

    def _state_checks(self, state: Signals) -> Iterator[Check]:
        yield from super()._state_checks(state)
        limits = self.limits
        if "contact_force" in state:
            force = state["contact_force"]
            yield force <= limits.max_contact_force, force, "the tool meets {value:.3g} N (`max_contact_force`)"
        # From the joints' speeds, since a difference between frames would take a late frame for a fast arm.
        q, ahead = state["joint_position"], 1e-4
        tools, heights = self._kinematics.reach(np.concatenate([q, q + ahead * state["joint_velocity"]]))
        speed = np.linalg.norm(tools[len(q) :] - tools[: len(q)], axis=1) / ahead
        yield speed <= limits.max_tool_speed, speed, "the tool moves at {value:.3g} m/s (`max_tool_speed`)"
        yield from self._place_checks(tools[: len(q)], heights[: len(q)], "is")

    def _command_checks(self, command: Signals) -> Iterator[Check]:
        yield from super()._command_checks(command)
        yield from self._place_checks(*self._kinematics.reach(command["joint_target"]), "was told to go")

    def _place_checks(self, tool: np.ndarray, lowest: np.ndarray, verb: str) -> Iterator[Check]:
        assert self.limits.workspace is not None and self.limits.table is not None
        height = lowest - self.limits.table
        sentence = f"the arm {verb} {{value:.3g}} mm above the table (`table_margin`)"
        yield height >= self.limits.table_margin, 1e3 * height, sentence
        for axis, low, high, x in zip("xyz", *self.limits.workspace, tool.T, strict=True):
            yield (x >= low) & (x <= high), x, f"the tool {verb} outside the `workspace`, at {axis} = {{value:.3g}} m"


def gate_for(robot: Robot, limits: Limits) -> Gate:
    kind = LeggedGate if isinstance(limits, LeggedLimits) else ArmGate if isinstance(limits, ArmLimits) else Gate
    return kind(robot, limits)


def first_of(*reasons: Sequence[str]) -> list[str]:
    """For each episode, the first of the reasons that is not empty."""
    return [next(filter(None, own), "") for own in zip(*reasons, strict=True)]
