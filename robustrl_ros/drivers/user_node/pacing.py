"""How a stand-in's time goes on beside the user's program: with the wall clock, or when the program has answered."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from rosgraph_msgs.msg import Clock

from robustrl_ros.core.units import SECOND, show
from robustrl_ros.drivers.emulator.monitoring import Monitoring
from robustrl_ros.drivers.emulator.node import Outlet, StandIn
from robustrl_ros.drivers.user_node.program import Program
from robustrl_ros.nodes import wire

LONGEST_STALL, MEAN_LAG = 2.0, 0.2  # in control periods: beyond either, the machine has fallen behind
ALL_LOST = SECOND // 2  # without a state, after which a program that is starting gets a true one
SLOWER = 1.05  # control periods, from which a topic keeps its own rate in lockstep
PAUSE = 0.3  # s, at least, for which time stands still to show whether a program's does


class FellBehind(Exception):
    """The episode does not count."""


class Pace(ABC):
    """`advance` takes one physics step, and calls `stepped` after it."""

    def __init__(self, stand_in: StandIn, program: Program, stepped: Callable[[], None]) -> None:
        self.stand_in, self.world, self.program, self._stepped = stand_in, stand_in.world, program, stepped
        self.period = self.world.plan.interface.period
        self.heard: list[int] = []  # when each command came that the robot took
        self._ticks = 0
        self._clock = Outlet(stand_in, Clock, "clock", 1)
        self.periods = {outlet: outlet.period for outlet in stand_in.outlets}  # as on the robot; 0 for every state
        self._now = self._delivered = self.world.time
        stand_in.clock = lambda: self._now
        self.monitoring = Monitoring(stand_in)

    @abstractmethod
    def advance(self, moving: bool) -> None: ...

    @abstractmethod
    def begin(self) -> None:
        """The episode begins."""

    def untimed(self) -> None:  # noqa: B027 - only real time can
        """Let it fall behind."""

    def keeps_other_time(self) -> bool:
        """Whether the program goes by a clock that the simulator does not keep to."""
        return False

    def listen_again(self) -> None:
        """What has come while it was `deaf` is dropped."""
        self._listen(self.world.time)
        self.stand_in.deaf = self.world.begun = False

    def lag(self) -> float:
        """The mean, in seconds, by which it has been late. Raises `FellBehind` if that is too much."""
        return 0.0

    def _listen(self, latest: int) -> None:
        """No executor is woken for a message. Each counts from when it was sent, or from `latest` if that is sooner."""
        stand_in = self.stand_in
        for subscription in stand_in.subscriptions:
            with subscription.handle:
                while taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
                    sent, count = taken[1].get("source_timestamp"), stand_in.accepted
                    self._now = min(max(sent - stand_in.recording.epoch, self.world.time), latest) if sent else latest
                    if not stand_in.deaf:
                        subscription.callback(taken[0])
                    self.heard += [self._now] * (stand_in.accepted - count)
        self._now = self.world.time

    def run_timers(self) -> None:
        for timer in self.stand_in.timers:
            if timer.is_ready():
                timer.handle.call_timer()
                timer.callback()

    def _tick(self, moving: bool) -> None:
        with self.stand_in.lock:
            self.world.tick(moving)
            self._stepped()
            self._ticks += 1
            if self._ticks % self.world.substeps == 0:
                self.world.sense()
        self._now = self.world.time

    def _due(self) -> list[Any]:
        """The states that have come through the shifts and defenses."""
        world = self.world
        samples = list(world.states(world.time))
        if not samples and not world.begun and not world.sensors and world.time - self._delivered > ALL_LOST:
            for outlet in self.stand_in.outlets:
                outlet.forget_losses()
            return [world.truth] * (self._ticks % world.substeps == 0)
        self._delivered = world.time if samples else self._delivered
        return samples

    def _publish_clock(self) -> None:
        if self._clock.wants(self.world.time):
            self._clock.publisher.publish(Clock(clock=wire.to_time(self.stand_in.recording.epoch + self.world.time)))


class RealTime(Pace):
    def __init__(self, stand_in: StandIn, program: Program, stepped: Callable[[], None]) -> None:
        stand_in.start_clock(time.monotonic_ns())
        super().__init__(stand_in, program, stepped)
        self._lags, self._timed = list[int](), False

    def begin(self) -> None:
        self._queueing, self._timed = self.program.queueing(), True
        self.world.time = max(self.world.time, time.monotonic_ns() - self.world.step)

    def untimed(self) -> None:
        self._timed = False

    def advance(self, moving: bool) -> None:
        world = self.world
        if (early := world.time + world.step - time.monotonic_ns()) > 0:
            time.sleep(early / SECOND)
        self._listen(now := time.monotonic_ns())
        late = now - world.time - world.step
        if not self._timed and late > self.period:  # a start-up only takes longer
            world.time += late
        self._tick(moving)
        with self.stand_in.lock:
            self._publish_clock()
            for signals, reading in self._due():
                self.stand_in.publish(signals, reading, world.time)
        if self._timed:
            self._lags.append(time.monotonic_ns() - world.time)
            if self._lags[-1] > LONGEST_STALL * self.period:
                raise FellBehind(f"the simulator stalled for {show(round(self._lags[-1] / SECOND, 3), 's')}")

    def lag(self) -> float:
        own = sum(self._lags) / max(len(self._lags), 1)
        waited, turns = (now - before for now, before in zip(self.program.queueing(), self._queueing, strict=True))
        queued = max(waited, 0) / max(turns, 1)
        if own + queued > MEAN_LAG * self.period:
            who, lag = ("the simulator was late", own) if own > queued else ("the node waited for a core", queued)
            raise FellBehind(f"{who} by {show(round(lag / SECOND, 4), 's')} on average")
        return own / SECOND


class Lockstep(Pace):
    """There is a state each control step. Until the program's first command they come at the wall clock's pace."""

    def __init__(
        self, stand_in: StandIn, program: Program, stepped: Callable[[], None], start: int,
        waiting: Callable[[float], None],
    ) -> None:  # fmt: skip
        """`waiting` is told for how many seconds a state has had no answer."""
        stand_in.start_clock(start)
        stand_in.recording.epoch = 0  # so that no stamp of this clock can be taken for the system's
        super().__init__(stand_in, program, stepped)
        self._waiting = waiting
        self._first: Any = None
        self._longest_wait = 0.0  # s, for an answer
        for outlet in stand_in.outlets:
            outlet.set_period(0)

    def begin(self) -> None:
        """A slow topic's periods count from here, so that they do not depend on how long the start took."""
        for outlet, period in self.periods.items():
            outlet.set_period(period * (period > SLOWER * self.period), self.world.time - self.world.step // 2)

    def keeps_other_time(self) -> bool:
        """If it does, its commands go on while time stands still."""
        counts, until = self.stand_in.counts, time.monotonic() + PAUSE + 3 * self._longest_wait
        before = counts["commands"]
        while time.monotonic() < until and counts["commands"] < before + 2:  # one may be a late answer
            time.sleep(1e-3)
            self._listen(self.world.time)
        return counts["commands"] >= before + 2

    def advance(self, moving: bool) -> None:
        if not moving:
            self._offer_first_state()
            return
        self._tick(True)
        if not self.heard:
            time.sleep(self.world.step / SECOND)
        for sample in self._due():
            self._exchange(*sample)

    def _offer_first_state(self) -> None:
        """It passes the shifts once and at once, so that their draws do not depend on how long the start took."""
        world = self.world
        if self._first is None:
            world.sense()
            self._first = [world.truth, *world.states(2**62)][-1]
        time.sleep(self.period / SECOND)
        self._now = world.time = world.time + self.period
        self._exchange(self._first[0], self._first[1]._replace(time=world.time))

    def _exchange(self, signals: Any, reading: Any) -> None:
        """The joints' state goes last, once the rest has been handled: DDS keeps no order between topics."""
        stand_in, now, before, began = (
            self.stand_in,
            self.world.time,
            self.stand_in.counts["commands"],
            time.monotonic(),
        )
        joints = any(outlet.read and "joint_position" in outlet.carries for outlet in stand_in.outlets)
        with stand_in.lock, stand_in.holding_back("joint_position" if joints else "tool_position") as held:
            stand_in.publish(signals, reading, now)
            self._publish_clock()
        self.monitoring.publish_model()
        self.program.settle()
        for send in held:
            send()
        while self.heard and held and stand_in.counts["commands"] == before:
            time.sleep(1e-4)
            self._listen(now)
            self._waiting(waited := time.monotonic() - began)
            self._longest_wait = max(self._longest_wait, waited)
        self.program.settle()
        self._listen(now)
