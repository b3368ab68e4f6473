"""The Go2. It needs no hoist: it gets up from the floor, and lies down again."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

import numpy as np
from rclpy.node import Node

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.unitree import services
from robustrl_ros.drivers.unitree.port import LowLevelPort
from robustrl_ros.messages.unitree import unitree_go
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.unitree.settings import Go2Hardware

DAMPING = 5.0  # N·m·s/rad, the most that Unitree's own examples give these motors
KNEES, LYING = slice(2, None, 3), -2.4  # rad, below which they are folded
LYING_DOWN = 6.0  # s that it may take


class Go2Port(LowLevelPort):
    packages, codec = ("unitree_go",), unitree_go.LOW_STATE
    stop_name = "lying down"
    release_by_hand = "lay it down with the remote, and switch its motion service off in Unitree's app"

    def __init__(self, node: Node, robot: Robot, hardware: Go2Hardware, depth: int, mute: bool = False) -> None:
        from unitree_go.msg import LowCmd, LowState

        super().__init__(node, robot, hardware, LowState, LowCmd, depth, mute)
        self.checks_crc = hardware.check_crc

    def fault_codes(self, motors: np.ndarray) -> np.ndarray:
        """Unitree's manual gives this word as the motor's error flags, and the next as its rate of messages."""
        return motors["reserve"][:, 0]

    def take_particulars(self, state: np.ndarray, motors: np.ndarray) -> None:
        self.signals["casing_temperature"] = motors["temperature"].astype(float)

    def encode(self, command: Signals) -> bytes:
        return unitree_go.write_command(command["joint_target"], command["kp"], command["kd"])

    def safe_stop(self) -> bytes:
        return unitree_go.write_command(kd=DAMPING)

    def before_release(self) -> Iterator[None]:
        with contextlib.closing(services.Client(self.node, self.hardware.topic(services.SPORT))) as sport:
            yield from sport.call(services.STAND_DOWN)
        deadline = time.monotonic() + LYING_DOWN
        while not (self.signals and self.signals["joint_position"][KNEES].max() < LYING):
            if time.monotonic() > deadline:
                raise RunError("it has not lain down, so it would drop")
            yield
