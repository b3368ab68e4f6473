"""The disruptor by itself, between two topics of someone else's graph."""

from __future__ import annotations

import contextlib
import importlib
import re
import signal
import sys
from collections.abc import Callable
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.impl.implementation_singleton import rclpy_implementation as native
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from std_msgs.msg import Header

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.disrupt.disruption import Disruption, with_severities
from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_type
from robustrl_ros.drivers.disrupt.settings import HOW_TO_STATE, DisruptSettings, unused_parameters
from robustrl_ros.drivers.disrupt.stream_clock import SimulatedClock, SteadyClock
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.definitions import types_of
from robustrl_ros.messages.makers import packages, traits_of
from robustrl_ros.nodes.executor import new_executor
from robustrl_ros.nodes.timers import every

DEPTH = 256
REPORT_EVERY = 0.5  # s
MAX_BACKLOG = 256 << 20  # bytes


def _message_class(type_name: str) -> Any:
    package, _, name = type_name.partition("/msg/")
    if package in packages():
        interfaces.provide(package)
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError, ValueError, TypeError):
        raise InputError(f"the type {type_name} is not installed here; source the workspace that has it") from None


def _plain(value: Any) -> Any:
    """rclpy may give an array of numbers as an `array.array`."""
    return value if isinstance(value, str | float | int | None) else list(value)


class Disruptor(Node):
    def __init__(self) -> None:
        super().__init__("disrupt", automatically_declare_parameters_from_overrides=True)
        self.counts = {"received": 0, "sent": 0, "unreadable": 0}
        self.disruption: Disruption | None = None
        self.failure: BaseException | None = None
        self._reading: tuple[Any, Any] | None = None  # the subscription, and what it asks of publishers
        self._queued = (0, 0)  # a time, and the bytes that have come at that same time to wait for a later one

    def start(self, flags: DisruptSettings) -> None:
        given = {name: _plain(each.value) for name, each in self.get_parameters_by_prefix("").items()}
        unused = unused_parameters(given)
        self.settings = settings = flags.overridden(given)
        # rclpy remaps each name that it is given, so it is never given these, which it would remap a second time.
        self.source, self.destination = map(self.resolve_topic_name, (settings.input, settings.output))
        settings.check_topics(self.source, self.destination)
        self._specs = settings.shifts(given)
        self._declare(given)
        if unused:
            self.get_logger().warning(f"these parameters mean nothing to disrupt: {', '.join(unused)}")
        release = self._guarded(self._release)
        if not isinstance(simulated := given.get("use_sim_time", False), bool):
            raise InputError(f"expected true or false, not {simulated!r}", "use_sim_time")
        self._time = SimulatedClock(self, release, self._rewound) if simulated else SteadyClock(self, release)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        every(self, 0.1, self._guarded(self._match))
        every(self, REPORT_EVERY, self._guarded(self._report))

    def _declare(self, given: dict[str, Any]) -> None:
        """Every setting is a parameter that shows what is in force. Only the severities can be changed."""
        self._severities = {f"shifts.{index}.severity": index for index in range(len(self._specs))}
        stated = {name: x for name, x in given.items() if name.startswith("shifts.")} | self.settings.model_dump()
        for name, index in self._severities.items():
            severity = self._specs[index].severity
            stated[name] = [str(end) for end in severity] if isinstance(severity, list) else severity
        for name, value in stated.items():
            if self.has_parameter(name):
                self.undeclare_parameter(name)
            field, live = DisruptSettings.model_fields.get(name), name in self._severities
            about = field.description if field else "a number, with or without a unit, or a range" if live else ""
            described = ParameterDescriptor(description=about, read_only=not live, dynamic_typing=live)
            self.declare_parameter(name, [""] if value == [] else value, described, ignore_override=True)
        self.add_on_set_parameters_callback(self._change)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        asked = {self._severities[p.name]: _plain(p.value) for p in parameters if p.name in self._severities}
        try:
            for each in parameters:
                if each.name == "use_sim_time" and each.value != isinstance(self._time, SimulatedClock):
                    raise InputError(
                        "delayed messages wait on the present clock; start again with the other", each.name
                    )
            specs = with_severities(self._specs, asked)
            if self.disruption:
                self.disruption.set_severities(asked)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._specs = specs
        for index, severity in asked.items():
            self.get_logger().info(f"shifts.{index}.severity is now {severity}")
        return SetParametersResult(successful=True)

    def _guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Keeps an error for `disrupt` to raise. The events executor would print its traceback."""

        def call(*message: Any) -> None:
            try:
                if self.failure is None:
                    callback(*message)
            except BaseException as error:
                self.failure = error

        return call

    def figures(self) -> dict[str, float]:
        """Its counts, and each shift's dose since its severity was last set."""
        return {**self.counts, **(self.disruption.doses() if self.disruption else {})}

    def _report(self) -> None:
        trouble = "" if self.counts["received"] else f"waiting for {self.source}"
        trouble = trouble if self._time.started else "use_sim_time is set, and nothing has come on /clock"
        if not self._time.started and self.counts["received"]:
            self.get_logger().warning(f"{trouble}, so no delay ends", throttle_duration_sec=5.0)
        values = self.figures() | {name: self._specs[index].severity for name, index in self._severities.items()}
        units = self.disruption.dose_units() if self.disruption else {}
        values |= {f"{column}.unit": unit for column, unit in units.items() if unit}
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if trouble else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message=trouble or f"{self.source} -> {self.destination}",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=[status])
        )

    def _match(self) -> None:
        """Ask for the most that every publisher offers, also of one that comes later."""
        publishers = self.get_publishers_info_by_topic(self.settings.input)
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
        receive = self._guarded(self._receive)
        self._reading = (self.create_subscription(self._kind, self.settings.input, receive, qos, raw=True), wanted)

    def _open(self, type_names: set[str], qos: QoSProfile) -> None:
        if len(type_names) > 1:
            raise InputError(f"{self.source} has publishers of several types: {', '.join(sorted(type_names))}")
        (type_name,) = type_names
        if not self.settings.allow_commands:
            require_sensor_type(type_name)
        self._kind, self._checksum = _message_class(type_name), traits_of(type_name).checksum
        self.disruption = Disruption(self._specs, types_of(self._kind), self.settings.seed)
        self._publisher = self.create_publisher(self._kind, self.settings.output, qos)
        how = f"{type_name}, {qos.reliability.name}, {qos.durability.name}".replace("_EFFORT", " EFFORT")
        print(f"{self.source} -> {self.destination}: {how}", file=sys.stderr, flush=True)

    def _receive(self, data: bytes) -> None:
        assert self.disruption
        self.counts["received"] += 1
        try:
            if self._checksum:
                self._checksum.read(data)  # a new checksum must not make a corrupt message good
            self.disruption.put(data, self._time.now())
        except Malformed as error:
            self.counts["unreadable"] += 1
            self.get_logger().warning(f"dropped a message: {error}", throttle_duration_sec=5.0)
        self._release()
        self._check_backlog(len(data))

    def _check_backlog(self, size: int) -> None:
        now, (when, queued) = self._time.now(), self._queued
        waiting = self.disruption and self.disruption.next_due is not None
        self._queued = (now, queued + size if waiting and now == when else 0)
        if self._queued[1] > MAX_BACKLOG:
            raise RunError(f"/clock stands still, and {MAX_BACKLOG >> 20} MiB of {self.source} wait for it")

    def _rewound(self) -> None:
        """After a simulator's reset, or a bag's loop, a delayed message would come from the future."""
        if self.disruption:
            self.disruption.drop_waiting()

    def _release(self) -> None:
        if self.disruption is None:
            return
        for data in self.disruption.take(self._time.now()):
            self._publisher.publish(self._checksum.renewed(data) if self._checksum else data)
            self.counts["sent"] += 1
        if (due := self.disruption.next_due) is not None:
            self._time.wake_at(due)


def disrupt(flags: DisruptSettings, ros_arguments: list[str]) -> dict[str, float]:
    """Returns its counts and doses once a signal stops it. Messages that are still delayed then are never sent."""
    with contextlib.ExitStack() as closing:
        try:
            rclpy.init(args=ros_arguments, signal_handler_options=SignalHandlerOptions.NO)
            closing.callback(rclpy.shutdown)
            node = Disruptor()
            closing.callback(node.destroy_node)
            node.start(flags)
        except (ParameterException, NameValidationException, native.RCLError, native.UnknownROSArgsError) as error:
            if any(re.match(r"shifts\.\d.*:=", word) for word in ros_arguments):
                raise InputError(f"ROS takes no number in a name after -p. {HOW_TO_STATE}", "--ros-args") from None
            raise InputError(str(error), "--ros-args") from None
        executor, done, signals = new_executor(), Future(), list[int]()
        closing.callback(executor.shutdown)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: signals.append(number))
        every(node, 0.1, lambda: (signals or node.failure) and not done.done() and done.set_result(None))
        executor.add_node(node)
        print(f"waiting for {node.source} on domain {node.context.get_domain_id()}", file=sys.stderr, flush=True)
        while not done.done():
            executor.spin_until_future_complete(done, timeout_sec=60.0)
        if node.failure:
            raise node.failure
        return node.figures()
