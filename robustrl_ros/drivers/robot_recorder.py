"""Puts the robot's own state and commands in a run's bag, each with the time at which it came or went."""

from __future__ import annotations

import time

from rclpy.node import Node

from robustrl_ros.drivers import diagnosis
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.port import port_class
from robustrl_ros.engine.plan import Plan
from robustrl_ros.nodes.bag import Bag

DEPTH = 2048  # two seconds at 1 kHz


class RobotRecorder:
    def __init__(self, plan: Plan, namespace: str, bag: Bag) -> None:
        self._node, self._bag = Node(diagnosis.RECORDER, namespace=namespace, start_parameter_services=False), bag
        port = port_class(plan.hardware)(self._node, plan.robot, plan.hardware, DEPTH, mute=True)
        # Commands go from this machine, so their sender's clock is ours.
        commands = Inbox(self._node, port.command_type, port.command_topic, DEPTH)
        self._topics = ((port.state, "received_timestamp"), (commands, "source_timestamp"))

    def write(self) -> None:
        """All that has come since the last call."""
        for inbox, stamp in self._topics:
            for data, facts in inbox.take_with_facts():
                self._bag.write(inbox.topic, inbox.type, data, facts.get(stamp) or time.time_ns())

    def close(self) -> None:
        self.write()
        self._node.destroy_node()
