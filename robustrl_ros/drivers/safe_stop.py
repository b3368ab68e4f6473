"""The process that makes the robot safe when the bridge dies or hangs. It loads no policy, scenario or simulator.

The bridge says `armed N` or `idle N` at each tick, where N counts its armings, and sends no command before this has
answered `armed N` too. After a silence, this sends the safe stop and answers `tripped N`, until the bridge is idle.
"""

from __future__ import annotations

import os
import signal
import sys
import time
from pathlib import Path
from typing import NoReturn

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from robustrl_ros.core.errors import DONE, INTERRUPTED
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.port import Port, port_class
from robustrl_ros.nodes.isolation import hurry
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.robots.hardware import load_hardware
from robustrl_ros.robots.robot_file import load_robot

PULSE, ECHO = "bridge/pulse", "safe_stop/pulse"
DEAF = "deaf"  # its answer until it has heard the robot, since it has no stop to send without a state
NAP = 0.01  # s
PARTING = 0.3  # s for which it goes on sending the stop once it is told to exit


def watch(node: Node, port: Port, watchdog: float, signalled: list[int]) -> int:
    pulses, echo, parent = Inbox(node, String, PULSE), node.create_publisher(String, ECHO, 1), os.getppid()
    state, arming, sent, leaving = "idle", "0", 0, 0.0
    while True:
        time.sleep(NAP)
        pulse = pulses.newest()
        said, number = pulse.data.split() if pulse else (state, arming)
        if said != "armed" or number != arming:
            state, arming = said, number
        if not leaving and (signalled or os.getppid() != parent):
            leaving = time.monotonic()
        if state == "armed" and (leaving or pulses.silence > watchdog):
            state, sent = "tripped", 0
        if pulse or state == "tripped":
            port.forget()
            port.poll()
            port.words.clear()
        if state == "tripped" and sent < port.stop_repeats:
            port.stop()
            sent += 1
        if pulse or state == "tripped":
            echo.publish(String(data=f"{state} {arming}" if port.signals else DEAF))
        if state == "closed" or (leaving and (state == "idle" or time.monotonic() > leaving + PARTING)):
            port.flush()
            return DONE if state == "closed" and not leaving else INTERRUPTED


def main() -> NoReturn:
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signalled.append(number))
    rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
    node = Node("safe_stop", start_parameter_services=False, enable_rosout=False)
    try:
        settings = read_manifest(Path(node.declare_parameter("out", "").value)).hardware
        assert settings
        robot = load_robot(settings.robot)
        hardware = load_hardware(robot, settings.settings)
        port = port_class(hardware)(node, robot, hardware, depth=2)
        hurry("safe_stop")
        sys.exit(watch(node, port, settings.limits["watchdog"], signalled))
    finally:
        node.destroy_node()
        rclpy.shutdown()
