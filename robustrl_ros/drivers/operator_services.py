"""The services `operator/WORD`, in a process that stays on loopback while the bridge is on the robot's network.

A ROS service cannot tell which machine calls it. The bridge itself serves only `stop`, which anyone may say.
"""

from __future__ import annotations

import functools
import os
import signal
import sys
from typing import Any, NoReturn

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from robustrl_ros.core.errors import DONE, INTERRUPTED, RunError
from robustrl_ros.drivers.operator import connect, tell
from robustrl_ros.nodes.graph import OPERATOR
from robustrl_ros.robots.hardware import WORDS


def _pass_on(node: Node, word: str, _: Any, response: Any) -> Any:
    try:
        tell([node.context.get_domain_id()], node.get_namespace(), word, wait=0)
        response.success = True
    except RunError as error:
        response.message = str(error).removeprefix("refused: ")
    return response


def _serve(node: Node, signalled: list[int]) -> int:
    """From when the bridge is there until it has gone."""
    parent, serving = os.getppid(), False
    while not signalled and os.getppid() == parent:
        rclpy.spin_once(node, timeout_sec=0.2)
        if line := connect([node.context.get_domain_id()], node.get_namespace()):
            line.close()
            for word in () if serving else (word for word in WORDS if word != "stop"):
                node.create_service(Trigger, f"{OPERATOR}/{word}", functools.partial(_pass_on, node, word))
            serving = True
        elif serving:
            return DONE
    return INTERRUPTED


def main() -> NoReturn:
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signalled.append(number))
    rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(OPERATOR, start_parameter_services=False, enable_rosout=False)
    try:
        sys.exit(_serve(node, signalled))
    finally:
        node.destroy_node()
        rclpy.shutdown()
