"""What the stand-ins share: keeping pace with the clock, orders, and the faults of the state's link."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import MAX_EPISODES
from robustrl_ros.core.units import SECOND, parse
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.engine.runner import Runner

NAME = "robustrl_emulator"
TRUTH = "emulator/truth/"  # in the bag, before the name of a topic that shifts have changed
CATCH_UP = 40_000_000  # ns; time that a starved process has lost beyond this is skipped, and counted
COMPANY = "{} has another publisher, which may be a robot; choose another --domain"
BEST_EFFORT = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


def whole_number(typed: str, most: int) -> int:
    if not typed.isdecimal() or len(typed) > 10 or int(typed) > most:
        raise InputError(f"expected a whole number from 0 to {most}, not {typed[:80]!r}")
    return int(typed)


def checked_namespace(typed: str) -> str:
    if not re.fullmatch(r"/|/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?", typed, re.ASCII) or len(typed) > 100:
        raise InputError(f"a namespace is made of letters, digits, _ and /, unlike {typed[:100]!r}")
    return "/" + typed.strip("/")


def read_pause_after(typed: str) -> int | None:
    if typed.lower() == "off":
        return None
    if not 0 < (seconds := parse(typed, "s").value) <= 10:
        raise InputError(f"patience must be `off`, or above 0 and up to 10 s, not {typed}")
    return round(seconds * SECOND)


class Outlet:
    """A topic. One that nobody reads costs nothing, unless it is recorded."""

    def __init__(
        self, node: StandIn, kind: Any, topic: str, qos: Any, rate: float | None = None, recorded: bool = False,
        carries: Collection[str] = (),
    ) -> None:  # fmt: skip
        """It `carries` some of the plant's observations."""
        self._node, self.carries = node, carries
        self.publisher, self.kind, self.read = node.create_publisher(kind, topic, qos), kind, False
        self._recording, self._recorded = node.recording, recorded and bool(node.recording.folder)
        self.topic, self._truth = node.resolve_topic_name(topic), node.resolve_topic_name(TRUTH + topic)
        self.period, self._now = round(SECOND / rate) if rate else 0, 0  # a period of 0 takes every sample
        self._origin, self._sent, self._lost = 0, -1, set[int]()  # of its periods; and among them, by number
        node.outlets.append(self)

    def wants(self, now: int, sampled: int | None = None) -> bool:
        """A slow topic takes one sample of each of its periods: the first that arrives."""
        if not (self.read or self._recorded):
            return False
        if self.period:
            at = now if sampled is None or self._node.faults["frozen"] else sampled
            slot = (at - self._origin) // self.period
            if slot <= self._sent or slot in self._lost:
                return False
            self._sent, self._lost = slot, {each for each in self._lost if each > slot}
        self._now = now
        return True

    def lose(self, sampled: int, since_last: int) -> None:
        """If its own sample is lost, the next does not take its place. Else a loss would never reach its readers."""
        if self.period and (self.read or self._recorded) and (sampled - self._origin) % self.period < since_last:
            self._lost.add((sampled - self._origin) // self.period)

    def forget_losses(self) -> None:
        self._lost.clear()

    def set_period(self, period: int, origin: int = 0) -> None:
        """The period that begins at `origin` has had its sample."""
        self.period, self._origin, self._sent, self._lost = period, origin, 0, set()

    def send(self, data: bytes) -> None:
        if self._node.held_back in self.carries:
            self._node.held.append(functools.partial(self.publisher.publish, data))
            return
        self.publisher.publish(data)
        if self._recorded:
            self._recording.message(self.topic, self.kind, data, self._now)  # when it was due, however busy we are

    def record_truth(self, data: bytes, sampled: int) -> None:
        self._recording.message(self._truth, self.kind, data, sampled)


class StandIn(Node):
    """A method `order_NAME` is an order, and its arguments are the order's words."""

    world_class: ClassVar[type[World]]
    state_topic: ClassVar[str]
    command_topic: ClassVar[str]
    startup_orders: ClassVar[tuple[str, ...]] = ()  # with which an operator readies it for an episode
    usual_startup: ClassVar[tuple[str, ...]] = ()
    usual_rate: ClassVar[float]  # of its state, in Hz
    _sample: tuple[Signals, Any] | None  # the last that was sent

    def __init__(self, runner: Runner, recording: Recording, namespace: str, rate: float) -> None:
        super().__init__(NAME, namespace=namespace, start_parameter_services=False, use_global_arguments=False)
        self.recording, self.lock = recording, threading.Lock()  # the lock is for services, which have a thread
        self.world = self.world_class(runner, round(SECOND / rate), recording.event)
        self.outlets: list[Outlet] = []
        self.clock: Callable[[], int] = time.monotonic_ns  # the world's time at which a message or an order comes
        self.held_back, self.held = "", list[Callable[[], None]]()  # see `holding_back`
        self.deaf = False  # while what a program commands still belongs to its last episode
        self.pause_after: int | None = None  # ns without a command, after which the physics waits
        self._period, self._skipped, self._heard = self.world.step * self.world.substeps, 0, 0
        self._records_truth = bool(recording.folder and runner.plan.shifts_on("observation"))
        self.world.lost = self._lose
        self.order_reset()

    def _lose(self, sampled: int) -> None:
        for outlet in self.outlets:
            outlet.lose(sampled, self._period)

    def start(self) -> None:
        self.start_clock(time.monotonic_ns())
        self.every(self._period / SECOND, self._tick)
        self.every(0.05, self.look_around)

    def start_clock(self, now: int) -> None:
        self.world.time = self.started = now

    def restart(self, seed: int) -> None:
        self.order_reset()
        self.world.reset(0, seed)

    @contextlib.contextmanager
    def holding_back(self, signal: str) -> Iterator[list[Callable[[], None]]]:
        """The messages that carry `signal` are not sent. Each is left as a function that sends it."""
        self.held_back, self.held = signal, []
        yield self.held
        self.held_back = ""

    def completed_startup(self, orders: list[tuple[int, str]], end: int) -> list[tuple[int, str]]:
        """Timed orders, with any that must follow at their `end` for an episode to begin."""
        return orders

    def offer_steering(self, full_stick: Sequence[float] | None) -> None:
        """Make ready to pass the task's `command` on. `full_stick` is what the program takes a full stick for."""
        if full_stick:
            raise InputError("this robot has no remote", "policy_options", "full_stick")

    def steer(self, command: np.ndarray) -> None:
        raise NotImplementedError

    def steering_assumptions(self) -> list[str]:
        return []

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        return self.create_timer(seconds, lambda: callback(), clock=Clock(clock_type=ClockType.STEADY_TIME))

    def listen(self, kind: Any, topic: str, qos: Any, callback: Callable[[bytes], None]) -> None:
        resolved = self.resolve_topic_name(topic)

        def hear(data: bytes) -> None:
            with self.lock:
                callback(data)
            self.recording.message(resolved, kind, data)

        self.create_subscription(kind, topic, hear, qos, raw=True)

    @property
    def accepted(self) -> int:
        return self.counts["commands"] - self.counts["rejected"]

    def received(self, rejected: str | None, **command: Any) -> None:
        self.recording.event("command", rejected=rejected, **command)
        self.counts["commands"] += 1
        if rejected:
            self.counts["rejected"] += 1
            self.rejection = rejected
            self.get_logger().warning(f"rejected a command: {rejected}", throttle_duration_sec=1.0)
        else:
            self._heard = time.monotonic_ns()

    def publish(self, signals: Signals, reading: Any, sent: int) -> None:
        raise NotImplementedError

    def record_truth(self, signals: Signals, reading: Any) -> None:
        raise NotImplementedError

    def look_around(self) -> None:
        for outlet in self.outlets:
            outlet.read = outlet.publisher.get_subscription_count() > 0
        if self.count_publishers(topic := self.resolve_topic_name(self.state_topic)) > 1:
            raise RunError(COMPANY.format(topic))

    def _tick(self) -> None:
        world, now = self.world, time.monotonic_ns()
        with self.lock:
            if (lost := now - world.time - max(CATCH_UP, 2 * self._period)) > 0:
                skipped = lost // self._period * self._period
                while (due := world.sensors.next_due) is not None and due <= world.time + skipped:
                    self._send_due(due)
                world.time, self._skipped = world.time + skipped, self._skipped + skipped
            while world.time + self._period <= now:
                world.advance(
                    moving=not (self.pause_after and self._heard and world.time - self._heard > self.pause_after)
                )
                if self._records_truth:
                    self.record_truth(*world.truth)
                self._send_due(world.time)

    def _send_due(self, now: int) -> None:
        for sample in self.world.states(now):
            self._sample = self._sample if self.faults["frozen"] and self._sample else sample
            if not self.faults["stale"]:
                self.publish(*self._sample, now)

    def status(self) -> dict[str, Any]:
        world = self.world
        return {
            "time": time.monotonic_ns(), "episode": world.episode, "elapsed": world.elapsed / SECOND,
            "skipped": self._skipped / SECOND, **self.counts, **world.status(), "doses": world.doses(),
            "joint_position": np.round(world.physics.joints, 6).tolist(),
            "joint_velocity": np.round(world.physics.speeds, 6).tolist(),
        }  # fmt: skip

    @classmethod
    def orders(cls) -> list[str]:
        return [name.removeprefix("order_") for name in dir(cls) if name.startswith("order_")]

    def order(self, line: str) -> dict[str, Any]:
        name, *words = line.split() or ["status"]
        name = choose("order", name, self.orders())
        method = getattr(self, f"order_{name}")
        try:
            inspect.signature(method).bind(*words)
        except TypeError:
            raise InputError(f"write {name} {' '.join(inspect.signature(method).parameters).upper()}".strip()) from None
        with self.lock:
            method(*words)
            if name != "status":
                self.recording.event("order", order=" ".join([name, *words]))
            return self.status()

    def order_status(self) -> None:
        pass

    def order_begin(self) -> None:
        self.world.begin()

    def order_reset(self, episode: str = "0") -> None:
        self.world.reset(whole_number(episode, MAX_EPISODES - 1))
        self.faults = dict.fromkeys(("stale", "frozen", "corrupt"), False)
        self.counts, self._heard = {"commands": 0, "rejected": 0}, 0
        self.rejection = ""  # why it last refused a command
        self._sample = None

    def order_patience(self, time: str) -> None:
        self.pause_after = read_pause_after(time)

    def _set_fault(self, name: str, on_or_off: str) -> None:
        self.faults[name] = choose("setting", on_or_off, ("on", "off")) == "on"

    order_stale = functools.partialmethod(_set_fault, "stale")
    order_frozen = functools.partialmethod(_set_fault, "frozen")
    order_corrupt = functools.partialmethod(_set_fault, "corrupt")
