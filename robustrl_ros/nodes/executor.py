"""Running one node or several in this process: its executor and its signals."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import signal
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from robustrl_ros.core.errors import FAILED, INTERRUPTED
from robustrl_ros.nodes.base import HarnessNode
from robustrl_ros.nodes.isolation import hurry
from robustrl_ros.nodes.process import Process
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


def _keep_freed_memory() -> None:
    """glibc would give a picture's buffers back at each frame, and faulting them in again takes longer than a shift."""
    trim_threshold, mmap_threshold = -1, -3  # from malloc.h
    ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def spin(roles: Sequence[str], arguments: list[str]) -> int:
    """Returns the exit status."""
    _keep_freed_memory()
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    process, parent, nodes = Process(roles), os.getppid(), list[HarnessNode]()
    executor, done = new_executor(), Future()
    try:
        for role in roles:
            module, name = _NODES[role]
            nodes.append(getattr(importlib.import_module(f"robustrl_ros.{module}"), name)(process))
            executor.add_node(nodes[-1])
        first = nodes[0]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: process.end("interrupted", INTERRUPTED))
        every(first, 0.1, lambda: process.ended and done.set_result(None))
        if first.lockstep:
            _yield_to_senders()
        elif first.plan.real:
            hurry(roles[0])
        if first.managed:
            process.failure_file = first.out and first.out / FAILURE
            threading.Thread(target=_watch, args=(process, parent, first.plan.scenario.timeout), daemon=True).start()
        while not done.done():  # without a timeout, the events executor of rclpy 9.1.2 never runs a timer
            executor.spin_until_future_complete(done, timeout_sec=60.0)
        for node in nodes:
            node.close()
            node.flush()
    finally:
        executor.shutdown()
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown()
    return process.code


def _watch(process: Process, parent: int, timeout: float) -> None:
    """What the executor cannot notice when it is stuck: that a composed node hangs, or that the parent is gone."""
    stuck, last = 0.0, None
    while os.getppid() == parent:
        time.sleep(0.25)
        busy = process.busy
        stuck, last = stuck + 0.25 if busy and busy is last else 0.0, busy
        if busy and stuck > timeout and len(process.roles) > 1:
            process.fail(f"{busy[0]} has hung: one step has taken over {timeout:g} s (the scenario's `timeout`)", True)
            os._exit(FAILED)
    process.end("interrupted", INTERRUPTED)
    time.sleep(_GRACE)
    os._exit(INTERRUPTED)
