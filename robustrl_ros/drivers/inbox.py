"""A topic that is read when the reader asks. At 1 kHz, a callback for each message would take much of a core."""

from __future__ import annotations

import math
import time
from collections import deque
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

RATE_WINDOW = 1.0  # s


class Inbox:
    """Its node must be in no executor. It is best effort and volatile, which every publisher's QoS suits."""

    def __init__(self, node: Node, message_type: Any, topic: str, depth: int = 1) -> None:
        self.node, self.type, self.topic = node, message_type, topic
        self.qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._subscription = node.create_subscription(message_type, topic, lambda _: None, self.qos, raw=True)
        self.advice = ""  # added to whatever is found wrong with its topic
        self.heard = -math.inf  # on the steady clock: the last `take` that found anything
        self.arrival = 0  # of the last message taken, in ns of system time. Not every middleware says
        self._counts: deque[tuple[float, int]] = deque()

    def take(self) -> list[bytes]:
        """What has come since the last call, serialised, oldest first."""
        return [data for data, _ in self.take_with_facts()]

    def take_with_facts(self) -> list[tuple[bytes, dict[str, Any]]]:
        """The same, each with the middleware's message info."""
        messages: list[tuple[bytes, dict[str, Any]]] = []
        with self._subscription.handle:
            while len(messages) < self.qos.depth and (taken := self._subscription.handle.take_message(self.type, True)):
                messages.append(taken)
                self.arrival = taken[1].get("received_timestamp") or 0
        now = time.monotonic()
        self.heard = now if messages else self.heard
        self._counts.append((now, len(messages)))
        while len(self._counts) > 2 and self._counts[1][0] < now - RATE_WINDOW:
            self._counts.popleft()
        return messages

    def newest(self) -> Any:
        messages = self.take()
        return deserialize_message(messages[-1], self.type) if messages else None

    @property
    def silence(self) -> float:
        return time.monotonic() - self.heard

    @property
    def rate(self) -> float:
        """Hz, over the last second. It can be no more than `depth` for each `take`."""
        times, counts = zip(*self._counts, strict=True) if self._counts else ((0.0,), (0,))
        return sum(counts[1:]) / max(times[-1] - times[0], 1e-9)

    def close(self) -> None:
        self.node.destroy_subscription(self._subscription)
