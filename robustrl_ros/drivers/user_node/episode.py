"""One attempt at an episode: the program is started and waited for, the robot is readied, and the task is scored."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.logging import LoggingSeverity
from std_srvs.srv import Empty, Trigger

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.drivers.emulator.node import NAME, StandIn
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.emulator.world import on_links
from robustrl_ros.drivers.user_node.bench import Bench
from robustrl_ros.drivers.user_node.pacing import Lockstep, Pace, RealTime
from robustrl_ros.drivers.user_node.startup import timetable
from robustrl_ros.drivers.user_node.traffic import Traffic
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.rollout import Step
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scoring import Scorekeeper

LOOK_EVERY = 0.02  # s, at the program's processes and readers
PATIENCE = 6  # times `timeout`, for a program that is still hard at work on its start
SETTLED = 0.3  # s for which a running program hears the new episode's state before its reset
CLOCK_START = 100 * SECOND  # in lockstep
_RESETS = {"std_srvs/srv/Trigger": Trigger, "std_srvs/srv/Empty": Empty}


class Episode:
    def __init__(self, bench: Bench, kind: type[StandIn], runner: Runner, condition: Condition, seed: int) -> None:
        self.bench, self.plan, self.options = bench, runner.plan, bench.source.options
        self.interface, self.timeout, self.seed = runner.plan.interface, runner.plan.scenario.timeout, seed
        self._lockstep = self.plan.scenario.clock == "lockstep"
        survey, control_rate = bench.source.survey, 1 / self.interface.dt
        needed = max(survey.state_rate, control_rate) if survey else kind.usual_rate  # no more is sampled and shifted
        rate = control_rate if self._lockstep else self.options.state_rate or needed
        own = Runner(on_links(self.plan, condition), runner.plant)
        self.stand_in = kind(own, Recording(own.plan, None, False), "/", rate)
        self._closing = contextlib.ExitStack()
        self._closing.callback(self.stand_in.destroy_node)
        self.world, self.traffic = self.stand_in.world, Traffic(self.stand_in, bench.onlookers)
        self._score, self._frames = Scorekeeper(self.plan, 1), list[Frame]()
        self._looked, self._looks, self._began = 0.0, 0, False

    def close(self) -> None:
        self.bench.time, self.bench.episodes = self.world.time, self.bench.episodes + 1
        self._closing.close()

    def start(self) -> None:
        """Returns as the episode begins."""
        stand_in, world = self.stand_in, self.world
        orders = timetable(stand_in, self.options.startup)
        stand_in.restart(self.seed)
        stand_in.offer_steering(self.options.full_stick)
        stand_in.get_logger().set_level(LoggingSeverity.ERROR)  # a rejected command is told with the rest
        if not self.bench.program:
            self.bench.onlookers |= self.traffic.endpoints()
        self.program = self.bench.start()
        self.pace: Pace = (
            Lockstep(stand_in, self.program, self._stepped, self.bench.time + CLOCK_START, self._unanswered)
            if self._lockstep
            else RealTime(stand_in, self.program, self._stepped)
        )
        self._closing.callback(self.pace.monitoring.close)
        if self.bench.episodes:
            self._reset_program()
        self._await_first_command(bool(orders))
        self._look_at_program()
        first = world.time
        for due, order in orders:
            while world.time - first < due:
                self._advance(True)
            if not self.pace.heard and order == orders[-1][1]:
                raise self._failure("sent no command that the robot took, by the end of `startup`")
            stand_in.order(order)
        world.begin()
        self._began, self._counts = True, dict(stand_in.counts)
        self._frames.append(self._frame())
        if not self._lockstep:  # a full collection takes longer than a stall may
            gc.disable()
            self._closing.callback(gc.enable)
        self.pace.begin()

    def _advance(self, moving: bool) -> None:
        self.pace.advance(moving)
        if time.monotonic() - self._looked > LOOK_EVERY:
            self._look_around()
            self._looked = time.monotonic()

    def _look_around(self) -> None:
        self.stand_in.look_around()
        self.pace.run_timers()
        if not self.pace.heard and not self._began:
            self._look_at_program()
        self._check_running()

    def _look_at_program(self) -> None:
        self.program.find_processes()
        for domain in self.program.domains() - {self.bench.domain}:
            self.program.kill()
            raise self._failure(
                f"joined DDS domain {domain}, where a real robot may be, so it was killed. It must take its domain "
                "from ROS_DOMAIN_ID, or from `$ROS_DOMAIN_ID` among its arguments, or have one above 0 that "
                "`policy_options.domain` states"
            )
        self._looks += 1
        if self._looks % 5 == 0 or self.pace.heard:  # the graph takes longer to read
            self.traffic.look()

    def _check_running(self) -> None:
        if ending := self.program.ending():
            raise self._failure(f"{ending}, {self._when()}")

    def _when(self) -> str:
        if self._began:
            return f"{self.world.elapsed / SECOND:.2f} s into an episode"
        return "during `startup`" if self.pace.heard else "before its first command"

    def _failure(self, what: str) -> RunError:
        self.traffic.look()
        lines = [f"the node `{self.bench.source.command}` {what}.", *self.traffic.described()]
        if self.stand_in.rejection:
            lines.append(f"The robot rejected a command: {self.stand_in.rejection}.")
        if output := self.program.last_words():
            lines += ["Its last output:", *(f"  {line}" for line in output)]
        return RunError("\n".join(lines))

    def _hears(self) -> bool:
        return any(outlet.read and outlet.carries for outlet in self.stand_in.outlets)

    def _await_first_command(self, may_await_a_button: bool) -> None:
        """The robot stands still meanwhile. Time that the program spends at work, unheard, counts for less."""
        waited, last = 0.0, time.monotonic()
        while not self.pace.heard and not self.world.begun:
            self._advance(False)
            if (now := time.monotonic()) - last > LOOK_EVERY:
                loading = not self.traffic.read and self.program.busy()
                waited, last = waited + (now - last) / (PATIENCE if loading else 1), now
            if waited > self.timeout:
                if may_await_a_button and self._hears() and not self.stand_in.rejection:
                    return
                what = "sent no command that the robot took" if self.traffic.read or self.traffic.written else (
                    f"did not appear on domain {self.bench.domain} of the loopback interface"
                )  # fmt: skip
                raise self._failure(f"{what} within {show(self.timeout, 's')} (`timeout`)")

    def _reset_program(self) -> None:
        """What it commands until its service has answered belongs to the last episode."""
        stand_in, name, self.stand_in.deaf = self.stand_in, "/" + str(self.options.reset).strip("/"), True
        began = heard = time.monotonic()

        def wait() -> None:
            self._advance(False)
            if time.monotonic() - began > self.timeout + SETTLED:
                raise self._failure(f"did not answer {name} within {show(self.timeout, 's')} (`timeout`)")

        client = stand_in.create_client(kind := self.reset_service(), name)
        while time.monotonic() - heard < SETTLED:
            wait()
            heard = heard if client.service_is_ready() else time.monotonic()
        with client.handle:
            client.handle.send_request(kind.Request())
            while not (response := client.handle.take_response(kind.Response)[1]):
                wait()
        if not getattr(response, "success", True):
            raise self._failure(f"refused {name}: {response.message[:200]!r}")
        self.pace.listen_again()

    def reset_service(self) -> Any:
        name = "/" + str(self.options.reset).strip("/")
        services = {service: kinds[0] for service, kinds in self.stand_in.get_service_names_and_types()}
        if services.get(name) not in _RESETS:
            nodes = [each for each in self.stand_in.get_node_names_and_namespaces() if each[0].startswith(NAME)]
            ours = {
                service for node in nodes for service, _ in self.stand_in.get_service_names_and_types_by_node(*node)
            }
            own = (
                ", ".join(sorted(each for each, kind in services.items() if kind in _RESETS and each not in ours))
                or "none"
            )
            raise self._failure(f"has no Trigger or Empty service {name} (`policy_options.reset`); there are: {own}")
        return _RESETS[services[name]]

    def _unanswered(self, seconds: float) -> None:
        if seconds > LOOK_EVERY:
            self._check_running()
        if seconds > self.timeout:
            raise self._failure(
                f"left a state unanswered for {show(self.timeout, 's')}, {self._when()}. In lockstep it must answer "
                "each state with a command. If it commands on a timer that follows /clock, state the timer's rate as "
                "`policy_options.rate`. Otherwise use `clock: realtime`"
            )

    def _stepped(self) -> None:
        if self._began and self.world.elapsed >= (self._score.steps + 1) * self.interface.period:
            self._frames.append(self._frame())

    def _frame(self) -> Frame:
        signals, step = self.world.judge(), self._score.steps + 1
        signals["truncated"] = signals["truncated"] | (step >= self.interface.steps)
        signals["done"] = (signals["terminated"] | signals["truncated"]) & (step > 0)
        now = np.array([step * self.interface.period])
        frame = Frame(signals | {"latency": np.full(1, -1.0)}, now, now)  # nothing says which state a command answers
        if not (self._frames and self._frames[-1].signals["done"][0]):
            self._score.tally(frame)
        if "command" in signals:
            self.stand_in.steer(signals["command"][0])
        return frame

    def steps(self) -> Iterator[Step]:
        index = 0
        while True:
            while not self._frames:
                self._advance(True)
            frame = self._frames.pop(0)
            if frame.signals["done"][0]:
                return
            command = Frame(self.interface.whole_command(self.world.commanded, 1), frame.sampled, frame.due)
            yield Step(index, np.zeros(1, dtype=int), frame, frame, frame, command, command)
            index += 1

    def row(self) -> Row:
        """Once it has ended. A program that lost a process, and fell silent, has died though its command runs on."""
        counts = {name: count - self._counts[name] for name, count in self.stand_in.counts.items()}
        lag, gaps = self.pace.lag(), np.diff(self.pace.heard)
        silent = self.world.time - max(self.pace.heard, default=0) > 3 * max([self.interface.period, *gaps])
        self._check_running()
        if silent and (gone := self.program.gone()):
            raise self._failure(f"fell silent in an episode, and its process `{gone[0]}` has ended")
        own = {"command_rate": counts["commands"] * SECOND / self.world.elapsed, "simulator_lag": lag}
        own["rejected_commands"] = counts["rejected"]
        return self._score.scores([0])[0] | self.world.doses() | own
