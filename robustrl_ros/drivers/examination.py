"""`robustrl check --plant real`: listen to the robot, with no publisher that could command it."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import rclpy
from rclpy.node import Node

from robustrl_ros.drivers import diagnosis

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Plan

LEAST = 1.5  # s, in which a rate and a rival publisher show


def examine(plan: Plan, wait: float) -> tuple[str, list[str]]:
    """What was heard, and the problems that are left after `wait` seconds. It returns sooner if there are none.

    The process must have joined the robot's network.
    """
    rclpy.init(args=[])
    node = Node(diagnosis.EXAMINER, start_parameter_services=False, enable_rosout=False)
    try:
        port, began, heard = diagnosis.open_port(plan, node, mute=True), time.monotonic(), None
        port.deadman = None  # which is held only to arm
        while True:
            for _ in range(25):
                time.sleep(0.01)
                port.forget()
                port.poll()
            now, found = time.monotonic(), diagnosis.problems(port, plan)
            heard = heard or (now if port.state.rate else None)
            if now > began + max(wait, LEAST) or (heard and now > heard + LEAST and not found):
                state = f"{port.state.topic} comes at {port.state.rate:.0f} Hz"
                return f"The robot is {diagnosis.robot_kind(port)}, and {state}" if heard else "", found
    finally:
        node.destroy_node()
        rclpy.shutdown()
