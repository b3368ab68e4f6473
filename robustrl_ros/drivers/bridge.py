"""The bridge node. It stands where the simulator would, between the graph and a robot's own topics."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import Trigger

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers import diagnosis
from robustrl_ros.drivers.console import OperatorConsole
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.operator import Operator
from robustrl_ros.drivers.safe_stop import DEAF, ECHO, PULSE
from robustrl_ros.drivers.session import STALLED, Session
from robustrl_ros.messages import cdr
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.base import DEPTH
from robustrl_ros.nodes.graph import APPLIED, BRIDGE, GATE, OPERATOR, RECORDER, SAFE_STOP
from robustrl_ros.nodes.leader import LeaderNode
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.timers import Alarm
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.safety.watchdog import CHECK_PERIOD


class BridgeNode(LeaderNode):
    role = BRIDGE

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        if not self.managed or len(process.roles) > 1:
            raise InputError("only `robustrl run` and the launch file start the bridge, with its gate and safe stop")
        self.side = Node("bridge_port", namespace=self.get_namespace(), start_parameter_services=False)
        self.port = diagnosis.open_port(self.plan, self.side, self)
        self.session = Session(self, self.port)
        self.console = OperatorConsole(self, self.session)
        self.operator = Operator(self.context.get_domain_id(), self.get_namespace(), self._obey)
        self.create_service(Trigger, f"{OPERATOR}/stop", self._serve_stop)
        gated, sensors = self.edges()
        self._send = self.publish_edge(sensors, self.interface.observations, self.readers() + 1)  # and the gate
        self.subscribe_edge(gated, self.interface.actions, self._hear_command)
        self._applied = self.create_publisher(DiagnosticArray, f"{APPLIED}/{wire.COMPANION}", DEPTH)
        self._pulse, self._echoes = self.create_publisher(String, PULSE, 1), Inbox(self.side, String, ECHO)
        self._echo, self._pulsed, self._unanswered = "", 0.0, 0
        self.give("connect")
        self._ticks_a_step = math.ceil(
            self.interface.dt / CHECK_PERIOD - 1e-6
        )  # a slow policy gets no slower watchdogs
        self._zero, self._count, self.epoch = time.monotonic_ns(), -1, time.time_ns() - time.monotonic_ns()
        self._alarm = Alarm(self, self.guarded(self._tick))
        self._alarm.set(self._zero)

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """However the process comes to end, the robot is stopped by the next tick."""
        guarded = super().guarded(callback)

        def call(*message: Any) -> None:
            guarded(*message)
            if self.process.ended:
                self.session.stop(self.process.reason or "the run was interrupted")

        return call

    def _obey(self, word: str) -> str:
        refusals: list[str] = []
        self.guarded(lambda: refusals.append(self.console.obey(word)))()
        return refusals[0] if refusals else "the run is ending"

    def _serve_stop(self, _: Any, response: Any) -> Any:
        response.message = self.operator.hear("stop")
        response.success = not response.message
        return response

    def _tick(self) -> None:
        """Ticks lie on a fixed grid. One that is over a whole tick late is skipped, and never made up for."""
        period, each, before = self.interface.period, self._ticks_a_step, self._count
        self._count = max((time.monotonic_ns() - self._zero) * each // period, before + 1)
        self._alarm.set(self._zero + -(-(self._count + 1) * period // each))
        self.port.poll()
        echo = self._echoes.newest()
        self._echo, self._unanswered = (echo.data, 0) if echo else (self._echo, self._unanswered + 1)
        if reason := self.lapse():
            self.session.stop(reason)
        self.session.monitor()
        self.pulse()
        if self._count // each > before // each:
            self.session.step(self._zero + self._count // each * period)
        words, self.port.words = self.port.words, []
        for word in words:
            self.operator.hear(word)
        self.operator.listen()

    def pulse(self) -> None:
        """A stall since the tick began must stop the robot now: after this pulse, nothing would show it."""
        now = time.monotonic()
        if stall := self.stall():
            self.session.stop(stall)
        self._pulsed = now
        self._pulse.publish(String(data=f"{'armed' if self.session.armed else 'idle'} {self.session.arming}"))

    def stall(self) -> str:
        silence = time.monotonic() - self._pulsed
        return f"{STALLED} for {1e3 * silence:.0f} ms (`watchdog`)" if silence > self.plan.limits.watchdog else ""

    def lapse(self) -> str:
        """Why the safe stop may have acted, or could not. After a hang, nothing that was queued may reach the robot."""
        if (stall := self.stall()) or self.plan.hardware.dry_run:
            return stall
        if self._echo == f"tripped {self.session.arming}":
            return f"{SAFE_STOP} stopped the robot: it lost the bridge, or was told to exit"
        if self._echo == DEAF:
            return f"{SAFE_STOP} has heard no sound state on {self.port.state.topic}"
        # It answers only pulses, so these are counted. By the clock, it would be blamed for the bridge's own pauses.
        unanswered = self._unanswered * self.interface.dt / self._ticks_a_step
        silent = not self._echo or unanswered > self.plan.limits.watchdog - 1e-6
        return f"{SAFE_STOP} does not answer (`watchdog`)" if silent else ""

    def guarded_by_safe_stop(self) -> bool:
        return self.plan.hardware.dry_run or self._echo == f"armed {self.session.arming}"

    def publish(self, frame: Frame, tick: Tick, readings: Mapping[str, float]) -> None:
        self.trial, self.step, self.stamp = tick.trial, tick.step, tick.stamp
        self.console.revision += tick.last and tick.episode != wire.STANDING
        self.cameras.update(self.port.cameras)
        self._send(frame, tick, readings)

    def _hear_command(self, frame: Frame, tick: Tick) -> None:
        episode = self.session.current
        if episode is None or tick.trial != episode.tick.trial or tick.step <= episode.answered:
            return
        if reason := episode.watchdog.overdue((time.monotonic_ns() - episode.began - int(frame.due[0])) / SECOND):
            if not self.session.taking_over():  # while the graph warms up, the robot holds its pose
                self.session.stop(reason)
            return
        self.session.command({name: x[0] for name, x in frame.signals.items()})
        if self.session.current:
            episode.hear_answer(tick.step, int(frame.sampled[0]))
            facts = {key: getattr(tick, key) for key in ("trial", "condition", "episode", "step", "now")}
            facts |= {"due": frame.due[0], "sent": time.monotonic_ns()}
            self._applied.publish(cdr.pack_diagnostics(tick.stamp, [("frame", facts), ("readings", {})]))

    def finish(self) -> None:
        self.give("stop")

    def last_recorded_trial(self) -> int:
        return int(self.reports[RECORDER]["last_trial"])

    def heard(self, role: str, message: DiagnosticArray) -> None:
        for entry in message.status[2:] if role == GATE else ():
            fault = wire.values_of(entry)
            if self.session.current and int(fault["trial"]) >= self.session.started_at:
                self.session.stop(fault["reason"])
        self.completed()
        if role == RECORDER:
            self.console.prompt()

    def facts(self) -> dict[str, Any]:
        return {"phase": self.session.phase, "prompt": self.console.said}

    def blame_last_episode(self, reason: str) -> None:
        self.console.revision += 1
        self.announce(wire.status("late_stop", {"reason": reason}))

    def changed(self) -> None:
        self.console.prompt()

    def beat(self) -> None:
        super().beat()
        if not self.asked:
            self.console.diagnose_when_idle()

    def close(self) -> None:
        self.session.stop(self.process.reason or "the run was interrupted")
        self.session.leave()
        for _ in range(3 if self.process.outcome == "done" else 0):
            self._pulse.publish(String(data="closed 0"))
            time.sleep(CHECK_PERIOD)
        self.side.destroy_node()
