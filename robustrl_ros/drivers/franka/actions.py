"""franka_ros2's actions and services: the hand, and the way back from a reflex. Nothing here blocks."""

from __future__ import annotations

import re
import time
from collections.abc import Generator, Iterator
from typing import Any

from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Move
from rclpy.action import ActionClient
from rclpy.node import Node

from robustrl_ros.core.errors import RunError
from robustrl_ros.robots.franka.settings import FrankaHardware

OPEN, SPEED = 0.08, 0.1  # m, m/s
ACTIVE = 3  # a lifecycle state
BROADCASTERS = ("joint_state_broadcaster", "franka_robot_state_broadcaster")


def _answer(future: Any, what: str, timeout: float) -> Generator[None, None, Any]:
    deadline = time.monotonic() + timeout
    while not future.done():
        if time.monotonic() > deadline:
            raise RunError(f"{what} did not answer within {timeout:g} s (`action_timeout`)")
        yield
    return future.result()


def _outcome(client: ActionClient, goal: Any, what: str, timeout: float) -> Generator[None, None, Any]:
    handle = yield from _answer(client.send_goal_async(goal), what, timeout)
    if not handle.accepted:
        raise RunError(f"{what} rejected its goal")
    return (yield from _answer(handle.get_result_async(), what, timeout))


class Hand:
    """A new goal does not pre-empt the last, so it is told to open or close only on a change, one goal at a time."""

    def __init__(self, node: Node, hardware: FrankaHardware) -> None:
        self.hardware, self.name, self.fault = hardware, hardware.topic(hardware.gripper), ""
        self._move = ActionClient(node, Move, f"{self.name}/move")
        self._grasp = ActionClient(node, Grasp, f"{self.name}/grasp")
        self._closed = False
        self._busy: Iterator[None] | None = None

    def problems(self) -> list[str]:
        if self._move.server_is_ready() and self._grasp.server_is_ready():
            return []
        return [f"missing action: nothing serves {self.name}/move and grasp; start the driver with load_gripper:=true"]

    def follow(self, closed: bool) -> None:
        if self._busy is None and closed != self._closed:
            self._busy, self._closed = self._drive(closed), closed
        try:
            if self._busy is not None and next(self._busy, True):
                self._busy = None
        except RunError as error:
            self._busy, self.fault = None, str(error)

    def let_go(self) -> Iterator[None]:
        """The driver finishes an earlier goal first."""
        self._busy, self._closed = None, False
        yield from self._drive(False)

    def _drive(self, closed: bool) -> Iterator[None]:
        if closed:
            goal = Grasp.Goal(width=0.0, speed=SPEED, force=self.hardware.grip_force)
            goal.epsilon.inner = goal.epsilon.outer = OPEN  # so that it holds an object of any width
        else:
            goal = Move.Goal(width=OPEN, speed=SPEED)
        what = f"{self.name}/{'grasp' if closed else 'move'}"
        done = yield from _outcome(self._grasp if closed else self._move, goal, what, self.hardware.action_timeout)
        if not closed and not done.result.success:
            raise RunError(f"the hand did not open: {done.result.error}")


class Recovery:
    def __init__(self, node: Node, hardware: FrankaHardware) -> None:
        self.hardware, manager = hardware, hardware.topic("controller_manager")
        # Jazzy's driver serves an arm with the prefix `left_` under left/, unless it is given a namespace.
        arm = hardware.prefix.removesuffix("_")
        folders = [f"{arm}/", ""] if re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", arm) else [""]
        self._names = [hardware.topic(f"{folder}action_server/error_recovery") for folder in folders]
        self._clearers = [ActionClient(node, ErrorRecovery, name) for name in self._names]
        self._switch = node.create_client(SwitchController, f"{manager}/switch_controller")
        self._activate = node.create_client(SetHardwareComponentState, f"{manager}/set_hardware_component_state")

    def run(self) -> Iterator[None]:
        """The order is franka_hardware's. A controller that is activated holds the pose that it finds."""
        controller, timeout = self.hardware.controller.rpartition("/")[2], self.hardware.action_timeout
        component = f"{self.hardware.prefix}FrankaHardwareInterface"
        clear = next((client for client in self._clearers if client.server_is_ready()), None)
        if clear is None or not self._switch.service_is_ready():
            missing = " or ".join(self._names) if clear is None else self._switch.srv_name
            raise RunError(f"nothing serves {missing}; restart the driver")
        yield from self._switched(deactivate_controllers=[controller])  # which Humble leaves active
        cleared = yield from _outcome(clear, ErrorRecovery.Goal(), "error_recovery", timeout)
        if cleared.status != 4:  # succeeded
            raise RunError("error_recovery failed; look at the robot in Franka's Desk")
        request = SetHardwareComponentState.Request(name=component)
        request.target_state.id, request.target_state.label = ACTIVE, "active"
        if not (yield from _answer(self._activate.call_async(request), self._activate.srv_name, timeout)).ok:
            raise RunError(f"{component} did not become active")
        if not (yield from self._switched(activate_controllers=[*BROADCASTERS, controller])):
            raise RunError(f"{controller} did not become active")

    def _switched(self, **lists: list[str]) -> Generator[None, None, bool]:
        request = SwitchController.Request(strictness=SwitchController.Request.BEST_EFFORT, **lists)
        future = self._switch.call_async(request)
        return bool((yield from _answer(future, self._switch.srv_name, self.hardware.action_timeout)).ok)
