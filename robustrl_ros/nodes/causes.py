"""The recorder's part in finding why an episode failed."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.diagnosis.diagnoser import Diagnoser, failed
from robustrl_ros.diagnosis.traces import MOST_STEPS, Trace, TraceRecorder
from robustrl_ros.engine.plan import NOMINAL, Condition, Plan
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Decoder

_ONLY = np.zeros(1, dtype=int)


class CauseFinder:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._diagnoser = plan, Diagnoser(plan.task, plan.interface)
        self._disrupted = deque[tuple[str, bytes]](
            maxlen=(MOST_STEPS + 2) * len(wire.parts_of(plan.interface.observations))
        )
        self._twin: tuple[int, Trace] | None = None  # with its seed

    def hear(self, part: str, data: bytes) -> None:
        """A message of the edge `disrupted`. It is decoded only if the episode fails."""
        if self.plan.disturbed(self.plan.shifted):
            self._disrupted.append((part, data))

    def add(self, condition: Condition, frame: Frame, tick: wire.Tick) -> None:
        if not tick.step:
            self._condition, self._traces = (
                condition,
                TraceRecorder(self.plan.interface, self.plan.disturbed(condition)),
            )
        self._traces.add(tick.step, _ONLY, frame.signals)
        self._tick = tick

    def columns(self, row: dict[str, Any]) -> dict[str, Any]:
        """Of the episode that has just ended."""
        traces, last = self._traces, self._tick
        if not failed(row):
            self._twin = (last.seed, traces.baseline(0)) if self._condition == NOMINAL else self._twin
            return {}
        decoder = Decoder(self.plan.interface.observations, self.plan.interface.period)
        for frame, tick in filter(None, (decoder.add(*message) for message in self._disrupted)):
            if tick.trial == last.trial and tick.step > last.step - traces.length:
                traces.see(tick.step, _ONLY, frame.signals)
        return self._diagnoser.columns(
            row, traces.trace(0), self._twin[1] if self._twin and self._twin[0] == last.seed else None
        )
