"""Timers on the steady clock, which neither `/clock` nor a change of the system's time can move."""

from __future__ import annotations

import time
from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer


def every(node: Node, seconds: float, callback: Callable[[], object]) -> Timer:
    # A clock for each timer: the events executor can fire a timer twice when others on its clock are due with it.
    # The lambda tells rclpy that the callback takes no `TimerInfo`.
    return node.create_timer(seconds, lambda: callback(), clock=Clock(clock_type=ClockType.STEADY_TIME))


class Alarm:
    """A one-shot timer."""

    def __init__(self, node: Node, callback: Callable[[], None]) -> None:
        self._callback, self._when = callback, 0
        self._timer = every(node, 3600.0, self._ring)
        self._timer.cancel()

    def set(self, when: int) -> None:
        """`when` is on the scale of `time.monotonic_ns`."""
        self._when = when
        self._timer.timer_period_ns = max(when - time.monotonic_ns(), 1000)
        self._timer.reset()

    def _ring(self) -> None:
        self._timer.cancel()
        if time.monotonic_ns() < self._when:  # a firing that was queued before it was set anew
            self.set(self._when)
        else:
            self._callback()
