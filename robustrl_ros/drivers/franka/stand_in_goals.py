"""The arm controller's action, `follow_joint_trajectory`, through which MoveIt commands it."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from robustrl_ros.drivers.franka.firmware import ARM, FrankaWorld
from robustrl_ros.drivers.joint_trajectory.execution import Goal, Tolerances


class Arm(Protocol):
    world: FrankaWorld
    lock: threading.Lock

    def admit_goal(self, message: Any) -> bool:
        """Count a goal's `JointTrajectory` as a command, and say whether the controller takes it."""

    def send(self, message: Any, goal: Goal | None = None) -> None:
        """Put a `JointTrajectory` on the link to the controller."""

    def feedback(self, goal: Goal) -> Any:
        """None unless a state of this goal has been sent since the last call."""


class TrajectoryAction:
    def __init__(self, node: Node, arm: Arm, pause: Callable[[], Awaitable[None]]) -> None:
        self._arm, self._pause, self._logger = arm, pause, node.get_logger()
        self._goals: dict[bytes, Goal] = {}
        self.server = ActionServer(
            node, FollowJointTrajectory, f"{ARM}/follow_joint_trajectory", self._execute,
            callback_group=ReentrantCallbackGroup(), goal_callback=self._admit, handle_accepted_callback=self._start,
            cancel_callback=self._cancel,
        )  # fmt: skip

    def _admit(self, request: Any) -> GoalResponse:
        with self._arm.lock:
            return GoalResponse.ACCEPT if self._arm.admit_goal(request.trajectory) else GoalResponse.REJECT

    def _start(self, handle: Any) -> None:
        """Here goals come in the order in which they were accepted, which `_execute` does not promise."""
        world = self._arm.world
        joints = list(world.task.robot.joints)
        try:
            tolerances = Tolerances.read(handle.request, joints)
        except ValueError as error:
            self._logger.warning(f"ignored a goal's tolerances: {error}")
            tolerances = Tolerances.default(len(joints))
        goal = Goal(tolerances, lambda outcome: world.report("goal", **outcome._asdict()))
        self._goals[bytes(handle.goal_id.uuid)] = goal
        with self._arm.lock:
            self._arm.send(handle.request.trajectory, goal)
        handle.execute()

    def _cancel(self, handle: Any) -> CancelResponse:
        if goal := self._goals.get(bytes(handle.goal_id.uuid)):
            with self._arm.lock:
                self._arm.world.cancel(goal)
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        goal = self._goals[key := bytes(handle.goal_id.uuid)]
        while (outcome := goal.outcome) is None:
            if feedback := self._arm.feedback(goal):
                handle.publish_feedback(feedback)
            await self._pause()
        del self._goals[key]
        {"succeeded": handle.succeed, "aborted": handle.abort, "canceled": handle.canceled}[outcome.status]()
        return FollowJointTrajectory.Result(error_code=int(outcome.code), error_string=outcome.reason)
