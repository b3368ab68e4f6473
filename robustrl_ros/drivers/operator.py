"""How the operator is heard: a word on a line of standard input, or a call of the service `operator/WORD`."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import sys
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.node import Node
from std_srvs.srv import Trigger

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.hardware import WORDS
from robustrl_ros.nodes.isolation import keep_local

LONGEST_LINE = 200


def say(text: str) -> None:
    """A terminal that is paused or gone must not hold the bridge up."""
    with contextlib.suppress(OSError):
        if select.select([], [sys.stderr], [], 0)[1]:
            os.write(sys.stderr.fileno(), f"{text[:2000]}\n".encode())


def tell(namespace: str, word: str, wait: float) -> None:
    """Say a word from another process. Raises `RunError` unless it is obeyed."""
    domain, service = keep_local(), "/" + f"{namespace.strip('/')}/operator/{word}".lstrip("/")
    rclpy.init(args=[])
    node = Node("operator", start_parameter_services=False)
    try:
        client = node.create_client(Trigger, service)
        if not client.wait_for_service(wait):
            raise RunError(f"no run on hardware serves {service} on ROS domain {domain}")
        answer = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, answer, timeout_sec=max(wait, 1))
        if not answer.done() or not answer.result().success:
            raise RunError(f"refused: {answer.result().message}" if answer.done() else "the bridge did not answer")
    finally:
        node.destroy_node()
        rclpy.shutdown()


class Operator:
    def __init__(self, node: Node, obey: Callable[[str], str]) -> None:
        """`obey` returns why it refuses a word, or nothing."""
        self._obey, self._typed, self._open = obey, b"", sys.stdin is not None
        for word in WORDS:
            node.create_service(Trigger, f"operator/{word}", functools.partial(self._serve, word))

    def _serve(self, word: str, _: Any, response: Any) -> Any:
        response.message = self.hear(word)
        response.success = not response.message
        return response

    def hear(self, typed: str) -> str:
        try:
            refusal = self._obey(choose("word", typed, WORDS))
        except InputError as error:
            refusal = str(error)
        if refusal:
            say(f"refused {typed[:20]}: {refusal}")
        return refusal

    def listen(self) -> None:
        """Words are never kept for later: one that comes at the wrong moment is refused."""
        try:
            if not self._open or not select.select([sys.stdin], [], [], 0)[0]:
                return
            typed = os.read(sys.stdin.fileno(), LONGEST_LINE)
        except OSError:
            typed = b""
        self._open = bool(typed)
        *lines, rest = (self._typed + typed).split(b"\n")
        self._typed = rest[-LONGEST_LINE:]
        for line in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            self.hear(line)
