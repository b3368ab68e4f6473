"""A service on a Unitree robot: a topic of requests, and one of responses."""

from __future__ import annotations

import math
import time
from collections.abc import Generator

from rclpy.node import Node

from robustrl_ros.core.errors import RunError
from robustrl_ros.drivers.inbox import Inbox

SWITCHER, CHECK_MODE, SELECT_MODE, RELEASE_MODE = "api/motion_switcher", 1001, 1002, 1003
SPORT, STAND_DOWN = "api/sport", 1005
TIMEOUT = 15.0  # s for all the calls of one client


class Client:
    def __init__(self, node: Node, topic: str) -> None:
        from unitree_api.msg import Request, Response

        self._node, self._topic, self._deadline = node, topic, time.monotonic() + TIMEOUT
        self._requests = node.create_publisher(Request, f"{topic}/request", 1)
        self._responses = Inbox(node, Response, f"{topic}/response")

    def call(self, api: int) -> Generator[None, None, str]:
        """It yields while it waits, and asks again each second."""
        request, asked = self._requests.msg_type(), -math.inf
        request.header.identity.id, request.header.identity.api_id = time.monotonic_ns(), api
        while True:
            if time.monotonic() > self._deadline:
                raise RunError(f"{self._topic} did not do as it was asked within {TIMEOUT:g} s")
            if (reply := self._responses.newest()) and reply.header.identity.id == request.header.identity.id:
                break
            if time.monotonic() > asked + 1:
                asked = time.monotonic()
                self._requests.publish(request)
            yield
        if reply.header.status.code:
            raise RunError(f"{self._topic} answered with code {reply.header.status.code}")
        return str(reply.data)

    def close(self) -> None:
        self._node.destroy_publisher(self._requests)
        self._responses.close()
