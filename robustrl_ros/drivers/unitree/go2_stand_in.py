"""What a Go2's stand-in has, and a G1's lacks: it starts on the floor, and its built-in controller can stand it up."""

from __future__ import annotations

from typing import Any

import numpy as np
from unitree_go.msg import LowCmd, LowState

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.unitree import services
from robustrl_ros.drivers.unitree.firmware import LowLevelWorld, Reading
from robustrl_ros.drivers.unitree.stand_in import BUILT_IN_PERIOD, LowLevelStandIn
from robustrl_ros.engine.runner import Runner
from robustrl_ros.messages.unitree import unitree_go
from robustrl_ros.robots.unitree.settings import FOLDED, STANDING_GAINS

RISEN = 0.8  # of its standing height
BUILT_IN_SPEED = 1.5  # rad/s, at which that controller gets up and lies down


class Go2World(LowLevelWorld):
    begins_when_risen = True

    def settle(self) -> None:
        self.hoist.set("off")
        self.physics.qpos[self.physics.positions] = FOLDED
        self.position[2] -= self.physics.clearance()
        self.fallen = True

    def sample(self) -> tuple[Signals, Reading]:
        if self.begins_when_risen and self.hoist.state == "off" and self.position[2] > RISEN * self.simulator.standing:
            self.begin()
        return super().sample()


class Go2StandIn(LowLevelStandIn):
    world_class, state_type, command_type = Go2World, LowState, LowCmd
    state_codec, command_codec = unitree_go.LOW_STATE, unitree_go.LOW_CMD
    startup_orders, usual_startup = ("press", "hold", "release"), ("wait 3 s",)
    world: Go2World

    def __init__(self, runner: Runner, recording: Recording, namespace: str, rate: float) -> None:
        super().__init__(runner, recording, namespace, rate)
        self.serve(services.SPORT, self._sport)

    def completed_startup(self, orders: list[tuple[int, str]], end: int) -> list[tuple[int, str]]:
        """A node gets it up from the floor, and has until `end` to do so."""
        self.world.begins_when_risen = False
        return [*orders, (end, "begin")]

    def fill_in(self) -> None:
        self.state["head"], self.state["power_v"], self.state["bms_state"]["soc"] = unitree_go.HEAD, 30, 90

    def fault_codes(self) -> np.ndarray:
        return self.motors["reserve"][:, 0]

    def built_in_command(self) -> bytes:
        return unitree_go.write_command(kd=4)

    def objection(self, command: np.ndarray) -> str | None:
        if tuple(command["head"]) != unitree_go.HEAD or command["level_flag"] != unitree_go.LOW_LEVEL:
            return "it does not begin with the head FE EF and the level_flag FF"
        return None

    def motor_law(self, values: np.ndarray) -> np.ndarray:
        q, dq, tau, kp, kd = values
        aims, paces = q != unitree_go.NO_TARGET, dq != unitree_go.NO_SPEED
        return np.array([q * aims, dq * paces, tau, kp * aims, kd * paces])

    def select_mode(self, name: str) -> None:
        if self.mode and not name:
            self.world.go_limp()
        self._pose, self._target = self.world.task.robot.column("position"), self.world.physics.joints.copy()
        super().select_mode(name)

    def run_built_in(self) -> None:
        super().run_built_in()
        stride, ones = BUILT_IN_SPEED * BUILT_IN_PERIOD, np.ones((1, unitree_go.MOTORS))
        self._target = self._target + np.clip(self._pose - self._target, -stride, stride)
        gains = {name: gain * ones for name, gain in STANDING_GAINS.items()}
        self.world.obey({"joint_target": self._target[None], **gains}, (0 * ones[0], 0 * ones[0]))

    def _sport(self, request: Any) -> str | None:
        if not self.mode or request.header.identity.api_id != services.STAND_DOWN:
            return None
        self._pose = np.array(FOLDED)
        return ""
