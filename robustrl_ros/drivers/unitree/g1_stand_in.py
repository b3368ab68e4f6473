"""What a G1's stand-in has, and a Go2's lacks."""

from __future__ import annotations

import numpy as np
from unitree_hg.msg import LowCmd, LowState

from robustrl_ros.drivers.emulator.node import whole_number
from robustrl_ros.drivers.unitree.stand_in import LowLevelStandIn
from robustrl_ros.messages.unitree import unitree_hg
from robustrl_ros.robots.unitree.settings import G1Hardware


class G1StandIn(LowLevelStandIn):
    state_type, command_type = LowState, LowCmd
    state_codec, command_codec = unitree_hg.LOW_STATE, unitree_hg.LOW_CMD
    startup_orders = (*LowLevelStandIn.startup_orders, "machine")

    @property
    def _machine(self) -> int:
        return unitree_hg.MACHINES[G1Hardware.variant(self.world.task.robot)][0]

    def fill_in(self) -> None:
        self.state["mode_machine"], self.motors["vol"][self.slots] = self._machine, 48

    def fault_codes(self) -> np.ndarray:
        return self.motors["motorstate"]

    def built_in_command(self) -> bytes:
        return unitree_hg.write_command(self._machine, kd=7)

    def objection(self, command: np.ndarray) -> str | None:
        if command["mode_machine"] != self.state["mode_machine"]:
            return f"mode_machine is {command['mode_machine']}, and the robot's is {self.state['mode_machine']}"
        return "mode_pr is not 0, and the model has no parallel A and B motors" if command["mode_pr"] else None

    def buttons_changed(self, buttons: frozenset[str]) -> None:
        if {"l2", "r2"} <= buttons:
            self.select_mode("")

    def order_machine(self, number: str) -> None:
        self.state["mode_machine"] = whole_number(number, 255)
