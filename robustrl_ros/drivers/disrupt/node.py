"""The disruptor by itself, between two topics of someone else's graph."""

from __future__ import annotations

import contextlib
import importlib
import os
import signal
import sys
import time
from collections.abc import Sequence
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.disrupt.disruption import Disruption
from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_type
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.definitions import types_of
from robustrl_ros.messages.makers import packages, traits_of
from robustrl_ros.nodes.executor import new_executor
from robustrl_ros.shifts.spec import ShiftSpec

DEPTH = 256


def _message_class(type_name: str) -> Any:
    package, _, name = type_name.partition("/msg/")
    if package in packages():
        interfaces.provide(package)
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError, ValueError, TypeError):
        raise InputError(f"the type {type_name} is not installed here; source the workspace that has it") from None


class Disruptor(Node):
    def __init__(self, source: str, destination: str, specs: Sequence[ShiftSpec], seed: int, commands: bool) -> None:
        super().__init__(f"robustrl_disrupt_{os.getpid()}", start_parameter_services=False)
        self.source, self.destination = source, destination
        self._specs, self._seed, self._commands = specs, seed, commands
        self.counts = {"received": 0, "sent": 0, "unreadable": 0}
        self.disruption: Disruption | None = None
        self._reading: tuple[Any, Any] | None = None  # the subscription, and what it asks of publishers
        self._release_timer = self.every(3600.0, self._release)
        self.every(0.1, self._match)

    def every(self, seconds: float, callback: Any) -> Any:
        return self.create_timer(seconds, lambda: callback(), clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _match(self) -> None:
        """Ask for the most that every publisher offers, also of one that comes later."""
        publishers = self.get_publishers_info_by_topic(self.source)
        if not publishers:
            return
        offers = [publisher.qos_profile for publisher in publishers]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        wanted = {
            "reliability": ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            "durability": DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        }
        if self._reading is None:
            promises = {key: getattr(offers[0], key) for key in ("deadline", "liveliness", "liveliness_lease_duration")}
            depth = offers[0].depth or 1 if latched else DEPTH
            self._open({each.topic_type for each in publishers}, QoSProfile(depth=depth, **wanted, **promises))
        elif self._reading[1] == wanted:
            return
        else:
            self.destroy_subscription(self._reading[0])
        qos = QoSProfile(depth=DEPTH, **wanted)
        self._reading = (self.create_subscription(self._kind, self.source, self._receive, qos, raw=True), wanted)

    def _open(self, type_names: set[str], qos: QoSProfile) -> None:
        if len(type_names) > 1:
            raise InputError(f"{self.source} has publishers of several types: {', '.join(sorted(type_names))}")
        (type_name,) = type_names
        if not self._commands:
            require_sensor_type(type_name)
        self._kind, self._checksum = _message_class(type_name), traits_of(type_name).checksum
        self.disruption = Disruption(self._specs, types_of(self._kind), self._seed)
        self._publisher = self.create_publisher(self._kind, self.destination, qos)
        how = f"{type_name}, {qos.reliability.name}, {qos.durability.name}".replace("_EFFORT", " EFFORT")
        print(f"{self.source} -> {self.destination}: {how}", file=sys.stderr, flush=True)

    def _receive(self, data: bytes) -> None:
        assert self.disruption
        self.counts["received"] += 1
        try:
            if self._checksum:
                self._checksum.read(data)  # a new checksum must not make a corrupt message good
            self.disruption.put(data, time.monotonic_ns())
        except Malformed as error:
            self.counts["unreadable"] += 1
            self.get_logger().warning(f"dropped a message: {error}", throttle_duration_sec=5.0)
        self._release()

    def _release(self) -> None:
        self._release_timer.cancel()
        if self.disruption is None:
            return
        for data in self.disruption.take(time.monotonic_ns()):
            self._publisher.publish(self._checksum.renewed(data) if self._checksum else data)
            self.counts["sent"] += 1
        if (due := self.disruption.next_due) is not None:
            self._release_timer.timer_period_ns = max(due - time.monotonic_ns(), 1000)
            self._release_timer.reset()


def disrupt(source: str, destination: str, specs: Sequence[ShiftSpec], seed: int, commands: bool) -> dict[str, float]:
    """Returns its counts and doses once a signal stops it. Messages that are still delayed then are never sent."""
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.ExitStack() as closing:
        closing.callback(rclpy.shutdown)
        node = Disruptor(source, destination, specs, seed, commands)
        executor, done, signals = new_executor(), Future(), list[int]()
        closing.callback(node.destroy_node)
        closing.callback(executor.shutdown)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: signals.append(number))
        node.every(0.1, lambda: signals and not done.done() and done.set_result(None))
        executor.add_node(node)
        print(f"waiting for {source} on domain {node.context.get_domain_id()}", file=sys.stderr, flush=True)
        while not done.done():
            executor.spin_until_future_complete(done, timeout_sec=60.0)
        return {**node.counts, **(node.disruption.doses() if node.disruption else {})}
