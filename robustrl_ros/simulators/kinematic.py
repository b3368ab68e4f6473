"""Joints that follow their targets, with no physics. A robot or a task that has no model is rehearsed on these."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.units import SECOND
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.simulators.base import Start, Values

LAG = 0.05  # s, the time constant with which a joint follows


class KinematicSimulator:
    def __init__(self, robot: Robot, control: Control) -> None:
        self.parameters: dict[str, Parameter] = {}
        self._robot, self._control, self.ranges = robot, control, robot.column("range")
        period = round(SECOND / control.rate)
        self.substeps = max(period // 100_000, 1)  # delays are timers, so they need not be whole periods
        self.physics_step = period // self.substeps
        self._kinematics = Kinematics(robot) if robot.tool else None

    def reset(self, starts: Sequence[Start], randoms: Sequence[np.random.Generator], values: Values) -> None:
        self._position = np.tile(self._control.pose, (len(starts), 1))
        self._velocity, self._closed = np.zeros_like(self._position), np.zeros((len(starts), 1))

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> None:
        dt = self.physics_step * self.substeps / SECOND
        moved = (controls["joint_target"][:, -1] - self._position) * (1 - np.exp(-dt / LAG))
        self._position, self._velocity = self._position + moved, moved / dt
        if "gripper" in controls:
            self._closed = np.clip(controls["gripper"][:, -1], 0, 1)

    def sense(self, ages: np.ndarray | None = None) -> dict[str, np.ndarray]:
        signals = {"joint_position": self._position, "joint_velocity": self._velocity}
        signals |= {"joint_effort": np.zeros_like(self._velocity), "work": np.zeros(len(self._velocity))}
        if self._kinematics:
            signals["tool_position"], signals["tool_orientation"] = self._kinematics.tool_pose(self._position)
        if self._robot.gripper:
            signals["gripper_width"] = self._robot.gripper.width * (1 - self._closed)
        return signals if ages is None else {name: np.repeat(x, len(ages), axis=0) for name, x in signals.items()}

    def get_state(self) -> np.ndarray:
        return self._position

    def set_state(self, states: np.ndarray) -> None:
        self._position = states

    def keep(self, rows: np.ndarray) -> None:
        self._position, self._velocity, self._closed = self._position[rows], self._velocity[rows], self._closed[rows]
