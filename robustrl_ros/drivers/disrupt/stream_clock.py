"""The time by which `disrupt` delays messages and follows schedules: steady, or that of `/clock`."""

from __future__ import annotations

import time
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from robustrl_ros.core.units import SECOND
from robustrl_ros.nodes.timers import Alarm


class SteadyClock:
    started = True

    def __init__(self, node: Node, release: Callable[[], None]) -> None:
        self._alarm = Alarm(node, release)

    def now(self) -> int:
        return time.monotonic_ns()

    def wake_at(self, when: int) -> None:
        self._alarm.set(when)


class SimulatedClock:
    """Counts only the forward steps of `/clock`, from its first message.

    The node's own clock reads zero until then, and would seem to leap. It also goes back when a simulator is reset.
    """

    def __init__(self, node: Node, release: Callable[[], None], rewound: Callable[[], None]) -> None:
        self._release, self._rewound, self._elapsed = release, rewound, 0
        self._last: int | None = None
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(Clock, "/clock", self._tick, qos)

    @property
    def started(self) -> bool:
        return self._last is not None

    def now(self) -> int:
        return self._elapsed

    def wake_at(self, when: int) -> None:
        """Every tick releases what is due."""

    def _tick(self, message: Clock) -> None:
        stamp = message.clock.sec * SECOND + message.clock.nanosec
        step, self._last = 0 if self._last is None else stamp - self._last, stamp
        if step < 0:
            self._rewound()
        self._elapsed += max(step, 0)
        self._release()
