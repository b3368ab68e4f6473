"""A stand-in's process: its orders from the terminal and from a topic, and how it starts and ends."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_msgs.msg import String

from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers.emulator.monitoring import Monitoring
from robustrl_ros.drivers.emulator.node import COMPANY, StandIn
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.engine.runner import Runner
from robustrl_ros.nodes.executor import new_executor
from robustrl_ros.nodes.network import Network

DISCOVERY = 0.5  # s in which a publisher that is there already mostly shows itself; the node goes on looking
MAX_ORDER = 1000  # characters


def _read_orders(orders: queue.SimpleQueue[str]) -> None:
    """It reads the descriptor, since a thread that waits on `sys.stdin` holds a lock that Python needs to exit."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])  # a background job then gets an error, and runs on
    rest = b""
    with contextlib.suppress(OSError):
        while data := os.read(0, 4096):
            *lines, rest = (rest[:MAX_ORDER] + data).split(b"\n")
            for line in lines:
                orders.put(line.decode("utf-8-sig", errors="replace"))


def refuse_company(kind: type[StandIn], namespace: str) -> None:
    """Before it has a topic of its own: a driver on this machine is within reach of loopback."""
    scout = rclpy.create_node("robustrl_scout", namespace=namespace, start_parameter_services=False)
    topic = scout.resolve_topic_name(kind.state_topic)
    time.sleep(DISCOVERY)
    taken = scout.count_publishers(topic)
    scout.destroy_node()
    if taken:
        raise InputError(COMPANY.format(topic))


def emulate(
    kind: type[StandIn], runner: Runner, network: Network, namespace: str, rate: float, orders: list[str],
    out: Path | None, overwrite: bool,
) -> None:  # fmt: skip
    """Returns once it is told to stop by a signal. `orders` are obeyed before anything is published."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.ExitStack() as closing:
        closing.callback(rclpy.shutdown)
        refuse_company(kind, namespace)
        recording, outcome = Recording(runner.plan, out, overwrite), dict[str, object](status="failed")
        closing.callback(lambda: recording.close(**outcome))
        node = kind(runner, recording, namespace, rate)
        closing.callback(node.destroy_node)
        closing.callback(Monitoring(node).close)
        for order in orders:
            node.order(order)
        _serve(node, network)
        outcome = {"status": "done", "final": node.status()}
        print(json.dumps(outcome["final"]), flush=True)


def _serve(node: StandIn, network: Network) -> None:
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()
    executor, done, signals = new_executor(), Future(), list[int]()
    answers = node.create_publisher(String, "emulator/answers", 10)
    node.create_subscription(String, "emulator/orders", lambda message: orders.put(message.data), 10)

    def attend() -> None:
        while not orders.empty():
            try:
                answer = f"ok {json.dumps(node.order(orders.get()[:MAX_ORDER]))}"
            except InputError as error:
                answer = f"error: {error}"
            print(answer, flush=True)
            answers.publish(String(data=answer))
        if signals and not done.done():
            done.set_result(None)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    threading.Thread(target=_read_orders, args=(orders,), daemon=True).start()
    node.every(0.02, attend)
    node.start()
    executor.add_node(node)
    where = f"{network}, namespace {node.get_namespace()}"
    print(f"ready on {where}. Orders: {', '.join(node.orders())}", file=sys.stderr, flush=True)
    try:
        while not done.done():
            executor.spin_until_future_complete(done, timeout_sec=60.0)
    finally:
        executor.shutdown()
