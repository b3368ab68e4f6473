"""Scripted experts. Each is a function of the present observations alone, so it recovers, and is easy to imitate."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.robots.description import Robot
from robustrl_ros.simulators.nominal_arm import NominalArm

DOWN = np.array([0.0, 1.0, 0.0, 0.0])  # the hand's orientation at the ready pose
UP = np.array([0.0, 0.0, 1.0])
GAIN = 0.6  # the share of the tool's error by which the target leads it
MAX_LEAD = 0.025  # m. A joint closes its lead in about kd / kp, so this sets the tool's speed: 0.4 m/s
MAX_TURN = 0.12  # rad, likewise
DAMPING = 0.02  # of the least squares, near a singular pose
LEVER = 0.2  # m; a radian of the hand's error counts as this much of the tool point's


def ramp(x: np.ndarray, zero: float, one: float) -> np.ndarray:
    return np.clip((x - zero) / (one - zero), 0, 1)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1, keepdims=True)


def turn_to(orientation: np.ndarray, signals: Signals) -> np.ndarray:
    """The rotation vector, in the base's frame, that takes the hand to `orientation`."""
    return rotations.to_vector(rotations.multiply(orientation, rotations.inverse(signals["tool_orientation"])))


class Expert(Policy):
    """A subclass names what it `reads` beyond the arm's pose, and writes `aim`."""

    reads: ClassVar[tuple[str, ...]]

    def __init__(self, robot: Robot) -> None:
        assert robot.tool
        self._arm = NominalArm(robot)
        self._held = np.isin(np.arange(len(robot.joints)), robot.indices(robot.tool.redundant))

    def aim(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far to move and to turn the tool, each (batch, 3) in the base's frame, and whether to close the hand."""
        raise NotImplementedError

    def act(self, signals: Signals, state: State) -> Signals:
        move, turn, close = self.aim(signals)
        lead = np.concatenate([_limited(GAIN * move, MAX_LEAD), _limited(GAIN * turn, MAX_TURN)], axis=1)
        joints, held, weights = signals["joint_position"], self._held, np.repeat([1.0, LEVER], 3)[:, None]
        jacobian, step = weights * self._arm.jacobians(joints), -GAIN * joints * held
        free, left = jacobian[:, :, ~held].swapaxes(1, 2), weights * lead[..., None] - jacobian @ step[..., None]
        damped = free @ free.swapaxes(1, 2) + DAMPING**2 * np.eye(free.shape[1])
        step[:, ~held] = np.linalg.solve(damped, free @ left)[..., 0]
        step = step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / MAX_TURN, 1)
        return {"joint_target": joints + step, "gripper": close.astype(float)}


def _limited(vectors: np.ndarray, most: float) -> np.ndarray:
    return vectors / np.maximum(length(vectors) / most, 1)


class ExpertSource(PolicySource):
    name = "expert"

    def __init__(self, expert: type[Expert], robot: Robot) -> None:
        self._expert, self._robot, self.robot = expert, robot, robot.reference

    def reads(self, interface: Interface) -> frozenset[str]:
        return frozenset(("joint_position", "tool_position", "tool_orientation", *self._expert.reads))

    def load(self, interface: Interface) -> Policy:
        return self._expert(self._robot)
