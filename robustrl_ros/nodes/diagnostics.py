"""A node's entry on `/diagnostics`, which rqt's monitors and Foxglove show."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from robustrl_ros.nodes import wire
from robustrl_ros.nodes.timers import every

PERIOD = 1.0  # s


class Health(NamedTuple):
    stamp: int  # ns
    summary: str
    values: Mapping[str, object]
    warning: str = ""  # it takes the summary's place


class Diagnostics:
    """The entry has the node's full name, so that those of two runs differ."""

    def __init__(self, node: Node, hardware: str, health: Callable[[], Health]) -> None:
        """`health` is asked once a second while somebody listens."""
        self._name, self._hardware, self._health = node.get_fully_qualified_name(), hardware, health
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._failed = False
        every(node, PERIOD, self._report)

    def _report(self) -> None:
        if self._publisher.get_subscription_count() and not self._failed:
            health = self._health()
            self._publish(DiagnosticStatus.WARN if health.warning else DiagnosticStatus.OK, health)

    def fail(self, reason: str, stamp: int) -> None:
        """This is its last entry."""
        self._failed = True
        self._publish(DiagnosticStatus.ERROR, Health(stamp, reason, {}))

    def _publish(self, level: bytes, health: Health) -> None:
        entry = wire.status(self._name, health.values)
        entry.level, entry.message, entry.hardware_id = level, health.warning or health.summary, self._hardware
        message = DiagnosticArray(status=[entry])
        message.header.stamp = wire.to_time(health.stamp)
        self._publisher.publish(message)
