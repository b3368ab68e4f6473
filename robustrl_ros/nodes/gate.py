"""The gate node: the last before the bridge. It judges commands by the robot's own, undisrupted sensors."""

from __future__ import annotations

import time

from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.engine.plan import Condition
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.base import HarnessNode
from robustrl_ros.nodes.graph import BRIDGE, GATE, OUTPUTS
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.timers import every
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.safety.watchdog import CHECK_PERIOD, CommandWatchdog


class GateNode(HarnessNode):
    """It passes nothing until the bridge sends sensors, which takes an operator. A fault holds until the next start."""

    role = GATE

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        assert self.plan.gate
        self.gate, self.fault = self.plan.gate, ""
        self._state: Signals | None = None
        self._sensed = 0.0
        commands, gated = self.edges()
        self.send = self.publish_edge(gated, self.interface.actions, self.readers())
        self.subscribe_edge(OUTPUTS[BRIDGE], self.interface.observations, self._hear_sensors)
        self.subscribe_edge(commands, self.interface.actions, self._hear_command)
        every(self, CHECK_PERIOD, self.guarded(self._watch))

    def reset(self, condition: Condition, seed: int) -> None:
        if not self.continues:
            self.fault, self._state = "", None
        shifts, self._passed, self._clipped = self.plan.stages_of(condition), 0, 0
        self._watchdog = CommandWatchdog(self.plan.limits, self.interface.dt, shifts, self.continues)

    def readings(self) -> dict[str, float]:
        return {"gate_clipped": self._clipped / max(self._passed, 1)}

    def concern(self) -> str:
        return self.fault

    def _hear_sensors(self, frame: Frame, tick: Tick) -> None:
        if self.accepts(tick):
            self._state, self._sensed, self.running = frame.signals, time.monotonic(), not tick.last
            if not tick.last:
                self._trip(self.gate.inspect(frame.signals)[0])

    def _hear_command(self, frame: Frame, tick: Tick) -> None:
        if not self.accepts(tick) or self._state is None or tick.step <= self.step:
            return
        if flaw := self.interface.flaw_of(frame.signals):
            self._trip(flaw)
            return
        command = self.interface.whole_command(frame.signals, 1)
        self._trip(self.gate.refuse(command)[0] or self._stale())
        if not self.fault:
            limited = self.gate.limit(command, self._state)
            self._clipped += bool((limited["joint_target"] != command["joint_target"]).any())
            self.step, self._passed = tick.step, self._passed + 1
            self._watchdog.hear()
            self.send(Frame(limited, frame.sampled, frame.due), tick, self.readings())

    def _stale(self) -> str:
        silence = time.monotonic() - self._sensed
        stale = self._state is not None and silence > self._watchdog.usual
        return f"no sensors have come from the bridge for {1e3 * silence:.0f} ms (`watchdog`)" if stale else ""

    def _watch(self) -> None:
        if self.running:
            self._trip(self._stale() or self._watchdog.exhausted("the gate"))

    def _trip(self, reason: str) -> None:
        if reason and not self.fault:
            self.fault = reason
            self.announce(wire.status("fault", {"trial": self.trial, "reason": reason}))
