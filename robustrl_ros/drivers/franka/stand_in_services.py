"""The Franka's actions and services. They have a node and a thread of their own, so that none can stall the physics."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from control_msgs.action import GripperCommand
from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Homing, Move
from franka_msgs.srv import SetForceTorqueCollisionBehavior
from lifecycle_msgs.msg import State
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.emulator.node import NAME
from robustrl_ros.drivers.franka.firmware import ARM, CONTROLLERS
from robustrl_ros.drivers.franka.hand import OPEN, Motion
from robustrl_ros.drivers.franka.stand_in_goals import Arm, TrajectoryAction

HARDWARE = "FrankaHardwareInterface"
_GRIPPER = {"gripper_action": GripperCommand, "move": Move, "grasp": Grasp, "homing": Homing}


class Services(Node):
    def __init__(self, arm: Arm, namespace: str) -> None:
        super().__init__(f"{NAME}_services", namespace=namespace, start_parameter_services=False)
        self.world, self.lock, group = arm.world, arm.lock, ReentrantCallbackGroup()
        self._servers = [ActionServer(self, ErrorRecovery, "action_server/error_recovery", self._recover)]
        self._servers.append(TrajectoryAction(self, arm, self._pause).server)
        for name, kind in _GRIPPER.items():
            options = {"callback_group": group, "cancel_callback": lambda _: CancelResponse.ACCEPT}
            self._servers.append(ActionServer(self, kind, f"franka_gripper/{name}", self._mover(name), **options))
        for kind, name, answer in (
            (Trigger, "franka_gripper/stop", self._stop),
            (SwitchController, "controller_manager/switch_controller", self._switch),
            (SetHardwareComponentState, "controller_manager/set_hardware_component_state", self._set_state),
            (SetForceTorqueCollisionBehavior, "service_server/set_force_torque_collision_behavior", self._set_limits),
        ):
            self.create_service(kind, name, functools.partial(self._answer, name, answer))
        self._waiting: list[Future] = []
        self._pulse = self.create_timer(1 / 30, lambda: self._wake())
        self._executor, self._closing = SingleThreadedExecutor(), False
        self._executor.add_node(self)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def _spin(self) -> None:
        while not self._closing:
            self._executor.spin_once(timeout_sec=1.0)

    def close(self) -> None:
        self._closing = True
        self._executor.create_task(lambda: None)  # `wake` would not end its wait
        self._thread.join()
        for server in self._servers:
            server.destroy()
        self.destroy_node()

    async def _pause(self) -> None:
        """Until the next pulse, at which each goal under way is looked at."""
        self._waiting.append(Future(executor=self._executor))
        if self._pulse.is_canceled():
            self._pulse.reset()
        await self._waiting[-1]

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        self._pulse.cancel()
        for future in waiting:
            future.set_result(None)

    def _answer(self, name: str, answer: Callable[[Any, Any], None], request: Any, response: Any) -> Any:
        with self.lock:
            answer(request, response)
            self.world.report("service", service=name)
        return response

    def _motions(self, name: str, goal: Any) -> list[Motion]:
        if name == "move":
            return [Motion(goal.width, goal.speed)]
        if name == "grasp":
            return [Motion(goal.width, goal.speed, goal.force, goal.epsilon.inner, goal.epsilon.outer)]
        if name == "homing":
            return [Motion(0.0), Motion(OPEN)]
        width = 2 * goal.command.position
        return [Motion(width, force=goal.command.max_effort if width < self.world.hand.width - 1e-4 else None)]

    def _mover(self, name: str) -> Callable[[Any], Any]:
        kind, standard = _GRIPPER[name], name == "gripper_action"

        async def execute(handle: Any) -> Any:
            with self.lock:
                hand, motions = self.world.hand, self._motions(name, handle.request)
                last, possible = motions[-1], all(motion.possible for motion in motions)
                self.world.report("gripper", action=name, width=last.width, force=last.force, possible=possible)
                motions[0].delay = self.world.command_delay / SECOND  # a goal is as late as the arm's commands
                hand.motions.extend(motions if possible else ())
                self.world.begin()
            while possible and last.success is None and not handle.is_cancel_requested:
                width = hand.width
                handle.publish_feedback(
                    kind.Feedback(position=width) if standard else kind.Feedback(current_width=width)
                )
                await self._pause()
            if handle.is_cancel_requested:
                with self.lock:
                    for motion in motions:
                        hand.stop(motion)
            success = bool(last.success)
            (handle.canceled if handle.is_cancel_requested else handle.succeed if success else handle.abort)()
            if standard:
                return kind.Result(position=hand.width, reached_goal=success)
            return kind.Result(success=success, error="" if possible else "the goal is out of range")

        return execute

    def _recover(self, handle: Any) -> Any:
        with self.lock:
            self.world.recover()
            self.world.report("service", service="action_server/error_recovery")
        handle.succeed()
        return ErrorRecovery.Result()

    def _stop(self, request: Any, response: Any) -> None:
        self.world.hand.stop()
        response.success = True

    def _set_state(self, request: Any, response: Any) -> None:
        """As franka_hardware's `on_activate`, it does not ask whether a reflex has been cleared."""
        world, target = self.world, request.target_state
        active = target.id == State.PRIMARY_STATE_ACTIVE if target.id else target.label == "active"
        response.ok = request.name == HARDWARE
        if response.ok:
            world.hardware_active = active
            world.switch(world.active if active else set())
        if world.hardware_active:
            response.state = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        elif world.reflex:
            response.state = State(id=State.PRIMARY_STATE_UNCONFIGURED, label="unconfigured")
        else:
            response.state = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")

    def _switch(self, request: Any, response: Any) -> None:
        world, on, off = self.world, set(request.activate_controllers), set(request.deactivate_controllers)
        left = world.active - off
        startable = set(CONTROLLERS) - left
        barred = (on and not world.hardware_active) or (ARM in on and world.reflex)
        impossible = (on - startable) | (off - world.active)
        response.ok = not (impossible and request.strictness == SwitchController.Request.STRICT) and not barred
        if response.ok:
            world.switch(left)
            world.switch(left | (on & startable))

    def _set_limits(self, request: Any, response: Any) -> None:
        forces, torques = (
            np.array(request.upper_force_thresholds_nominal),
            np.array(request.upper_torque_thresholds_nominal),
        )
        response.success = bool((forces > 0).all() and (torques > 0).all())
        if response.success:
            self.world.collisions.thresholds = np.concatenate([forces, torques])
            lower = request.lower_force_thresholds_nominal, request.lower_torque_thresholds_nominal
            self.world.contact_thresholds = np.concatenate(lower)
        else:
            response.error = "an upper threshold is not above zero"
