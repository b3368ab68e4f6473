"""Any robot that publishes `JointState` and follows `JointTrajectory`, as joint_trajectory_controller does."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.port import Port
from robustrl_ros.messages.cdr import stamp_in
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import TrajectoryHardware

CLOCK_TOLERANCE = 1.0  # s
TRIED = 4  # of the newest messages, since a topic may also carry other joints' states
STALE = 0.04  # s, which is the shortest `watchdog`
DRIFT = 0.01  # s a second, which the robot's clock may lose on ours
SLOWER = 4  # an arm goes back to a stale pose in this many times the pose's age


class TrajectoryPort(Port):
    hardware: TrajectoryHardware

    def __init__(self, node: Node, robot: Robot, hardware: TrajectoryHardware, depth: int, mute: bool = False) -> None:
        super().__init__(node, robot, hardware, JointState, JointTrajectory, depth, mute)
        self.names = [hardware.prefix + name for name in robot.joints]
        self._ahead, self._stamp, self._skew = 0, -1, 0.0
        self._prompt_skew = -np.inf  # of the states that came soonest
        self._stopping = round(hardware.lookahead * SECOND / robot.rate)

    def equip(self, spun: Node | None, observations: Sequence[str], reads: frozenset[str], dt: float) -> None:
        super().equip(spun, observations, reads, dt)
        self._ahead = round(self.hardware.lookahead * dt * SECOND)

    def decode(self, messages: list[bytes]) -> bool:
        for message in reversed(messages[-TRIED:]):
            stamp = stamp_in(message)
            if not self._read(deserialize_message(message, JointState), stamp):
                continue
            drifted = self._prompt_skew - DRIFT * (stamp - self._stamp) / SECOND
            self._stamp, self._skew, self.flaw = stamp, (stamp - time.time_ns()) / SECOND, ""
            self._prompt_skew = min(max(self._skew, drifted), CLOCK_TOLERANCE)
            self.stamps += [stamp_in(each) / SECOND for each in messages]
            return True
        self.corrupt += len(messages)
        return False

    def _read(self, state: Any, stamp: int) -> bool:
        if missing := [name for name in self.names if name not in state.name]:
            self.flaw = f"it has no joint {', '.join(missing)}; its joints are {', '.join(state.name) or 'not named'}"
            return False
        order, known = [state.name.index(name) for name in self.names], self.signals
        q, dq, effort = (
            np.asarray(x)[order] if len(x) == len(state.name) else None
            for x in (state.position, state.velocity, state.effort)
        )
        if q is None or not np.isfinite(q).all():
            self.flaw = "its positions are missing or not finite"
            return False
        if stamp == self._stamp:
            self.flaw = f"its stamp stands at {stamp / SECOND:.3f} s"
            return False
        dt = (stamp - self._stamp) / SECOND
        if dq is None:
            dq = (q - known["joint_position"]) / dt if "joint_position" in known else np.zeros(len(q))
        effort = np.full(len(q), np.nan) if effort is None else effort
        self.work += float(np.abs(effort * dq).sum()) * dt * ("joint_position" in known)
        known.update(joint_position=q, joint_velocity=dq, joint_effort=effort)
        return True

    def problems(self) -> list[str]:
        if abs(self._skew) <= CLOCK_TOLERANCE:
            return []
        side = "ahead of" if self._skew > 0 else "behind"
        return [
            f"wrong clock: {self.state.topic} is stamped {abs(self._skew):.4g} s {side}"
            " this machine's time; synchronise the clocks, and run the driver without `use_sim_time`"
        ]

    def _trajectory(self, positions: np.ndarray, ahead: int) -> Any:
        """A zero stamp means now, whatever the controller's clock says."""
        when = Duration(sec=ahead // SECOND, nanosec=ahead % SECOND)
        point = JointTrajectoryPoint(positions=positions.tolist(), time_from_start=when)
        return JointTrajectory(joint_names=self.names, points=[point])

    def encode(self, command: Signals) -> Any:
        return self._trajectory(command["joint_target"], self._ahead)

    def _age(self) -> float:
        """Of the last sound state, by its stamp. One that waited for a stalled process arrives as if it were new."""
        return (time.time_ns() - self._stamp) / SECOND + self._prompt_skew

    def safe_stop(self) -> Any:
        """Since a stale state, the arm may have followed further commands, or got none. A slow return suits both."""
        pose, age = np.clip(self.signals["joint_position"], *self.robot.column("range").T), self._age()
        return self._trajectory(pose, max(self._stopping, round(SLOWER * age * SECOND) if age > STALE else 0))
