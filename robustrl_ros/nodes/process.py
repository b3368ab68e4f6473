"""One process, with one node or several: its executor, its signals, and how it ends."""

from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from robustrl_ros.core.errors import DONE, FAILED, INTERRUPTED
from robustrl_ros.nodes.base import HarnessNode
from robustrl_ros.nodes.isolation import hurry
from robustrl_ros.nodes.timers import every
from robustrl_ros.results.store import FAILURE

_NODES = {
    "simulator": ("nodes.simulator", "SimulatorNode"),
    "bridge": ("drivers.bridge", "BridgeNode"),
    "sensor_disruptor": ("nodes.stages", "SensorDisruptorNode"),
    "defense": ("nodes.stages", "DefenseNode"),
    "policy": ("nodes.policy", "PolicyNode"),
    "actuator_disruptor": ("nodes.stages", "ActuatorDisruptorNode"),
    "gate": ("nodes.gate", "GateNode"),
    "recorder": ("nodes.recorder", "RecorderNode"),
}
_GRACE = 3.0  # s that a process which has lost its parent may take to close


def new_executor() -> Any:
    """The events executor halves the cost of a message. Humble does not have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return rclpy.executors.SingleThreadedExecutor()
    return EventsExecutor()


def _yield_to_senders() -> None:
    """Once woken, let the sender finish its frame, instead of taking its core for each message. Not for real time."""
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))


class Process:
    def __init__(self, roles: Sequence[str]) -> None:
        self._active, self.roles, self._parent = set(roles), roles, os.getppid()
        self.nodes: list[HarnessNode] = []
        self.busy: tuple[str, float] | None = None  # the node whose callback is running, and since when
        self.outcome, self.reason, self.code, self.ended = "done", "", DONE, False

    def run(self, arguments: list[str]) -> int:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        executor, done = new_executor(), Future()
        try:
            for role in self.roles:
                module, name = _NODES[role]
                self.nodes.append(getattr(importlib.import_module(f"robustrl_ros.{module}"), name)(self))
                executor.add_node(self.nodes[-1])
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, lambda *_: self._end("interrupted", INTERRUPTED))
            every(self.nodes[0], 0.1, lambda: self.ended and done.set_result(None))
            if self.nodes[0].lockstep:
                _yield_to_senders()
            elif self.nodes[0].plan.real:
                hurry(self.roles[0])
            if self.nodes[0].managed:
                threading.Thread(target=self._watch, daemon=True).start()
            while not done.done():  # without a timeout, the events executor of rclpy 9.1.2 never runs a timer
                executor.spin_until_future_complete(done, timeout_sec=60.0)
            for node in self.nodes:
                node.close()
                node.flush()
        finally:
            executor.shutdown()
            for node in self.nodes:
                node.destroy_node()
            rclpy.shutdown()
        return self.code

    def finish(self, role: str) -> None:
        self._active.discard(role)
        if not self._active:
            self._end("done", DONE)

    def fail(self, reason: str, own: bool) -> None:
        """The first reason that any process of a managed run gives is left for whoever started it."""
        if self.ended:
            return
        self._end("failed", FAILED)
        self.reason, node = reason, self.nodes[0]
        if node.managed and node.out:
            with contextlib.suppress(OSError), (node.out / FAILURE).open("x", encoding="utf-8") as file:
                file.write(reason)
        elif own:
            print(f"error: {reason}", file=sys.stderr, flush=True)

    def _end(self, outcome: str, code: int) -> None:
        if not self.ended:
            self.ended, self.outcome, self.code = True, outcome, code

    def _watch(self) -> None:
        """What the executor cannot notice when it is stuck: that a composed node hangs, or that the parent is gone."""
        timeout, stuck, last = self.nodes[0].plan.scenario.timeout, 0.0, None
        while os.getppid() == self._parent:
            time.sleep(0.25)
            busy = self.busy
            stuck, last = stuck + 0.25 if busy and busy is last else 0.0, busy
            if busy and stuck > timeout and len(self.nodes) > 1:
                self.fail(f"{busy[0]} has hung: one step has taken over {timeout:g} s (the scenario's `timeout`)", True)
                os._exit(FAILED)
        self._end("interrupted", INTERRUPTED)
        time.sleep(_GRACE)
        os._exit(INTERRUPTED)
