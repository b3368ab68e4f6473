"""The G1, with 29 joints, a locked waist, or 23 joints."""

from __future__ import annotations

import numpy as np
from rclpy.node import Node

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.unitree.port import LowLevelPort
from robustrl_ros.messages.unitree import unitree_hg
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.unitree.settings import G1Hardware

DAMPING = 8.0  # N·m·s/rad


class G1Port(LowLevelPort):
    packages, codec = ("unitree_hg",), unitree_hg.LOW_STATE
    needs_hoist, stop_name = True, "damping"
    release_by_hand = "press L2+R2 on the remote"

    def __init__(self, node: Node, robot: Robot, hardware: G1Hardware, depth: int, mute: bool = False) -> None:
        from unitree_hg.msg import LowCmd, LowState

        super().__init__(node, robot, hardware, LowState, LowCmd, depth, mute)
        self.machine, self._variant = 0, hardware.variant(robot)

    def fault_codes(self, motors: np.ndarray) -> np.ndarray:
        return motors["motorstate"]

    def take_particulars(self, state: np.ndarray, motors: np.ndarray) -> None:
        self.machine = int(state["mode_machine"])
        self.signals["casing_temperature"], self.signals["winding_temperature"] = motors["temperature"].T.astype(float)

    def fault(self) -> str:
        if (fault := super().fault()) or self.machine in unitree_hg.MACHINES[self._variant]:
            return fault
        known = ", ".join(map(str, sorted(unitree_hg.MACHINES[self._variant])))
        others = [f"; that is a {name}" for name, numbers in unitree_hg.MACHINES.items() if self.machine in numbers]
        return f"mode_machine is {self.machine}, and a {self._variant} has one of {known}{''.join(others)}"

    def encode(self, command: Signals) -> bytes:
        target, kp, kd = command["joint_target"], command["kp"], command["kd"]
        return unitree_hg.write_command(self.machine, target, kp, kd, slots=self.slots)

    def safe_stop(self) -> bytes:
        """To every motor that a G1 can have."""
        return unitree_hg.write_command(self.machine, kd=DAMPING)
