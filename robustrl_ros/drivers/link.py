"""Shifts on a stream of messages that is not the harness's own: a frame is a message, and a step the time between."""

from __future__ import annotations

import dataclasses
import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.stage import Severities, Slot


class Link:
    """As between the harness's nodes in real time, a message that is lost or overtaken never comes out."""

    def __init__(
        self, slots: Sequence[Slot], interface: Interface, seed: int, lost: Callable[[Any], None] | None = None
    ) -> None:
        """`lost` is given the cargo of each message that a shift loses."""
        self._lost = lost
        self._chain = Chain(slots, interface, [seed], waits=False)
        self._waiting: list[tuple[int, int, int, Frame, Any]] = []  # a heap, by when each is due
        self._steps, self._newest = itertools.count(), -1
        self._arrived: int | None = None
        self._gaps, self._period, self._told = 0, 0.0, 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def next_due(self) -> int | None:
        return self._waiting[0][0] if self._waiting else None

    def put(self, signals: Signals, cargo: Any, arrived: int, elapsed: int) -> None:
        """Take a batch of one at the steady time `arrived`. Schedules follow `elapsed`, and `cargo` travels along."""
        if self._chain.slots:
            self._pace(arrived)
        time = np.array([elapsed])
        heapq.heappush(self._waiting, (arrived, next(self._steps), 0, Frame(signals, time, time), cargo))

    def take(self, now: int) -> Iterator[tuple[Signals, Any]]:
        while self._waiting and self._waiting[0][0] <= now:
            due, step, stage, frame, cargo = heapq.heappop(self._waiting)
            emitted, stage = self._chain.realtime(frame, step, stage)
            if emitted is None:
                if self._lost:
                    self._lost(cargo)
                continue
            if emitted.due is not frame.due and (lag := int(emitted.due[0] - frame.due[0])) > 0:
                heapq.heappush(self._waiting, (due + lag, step, stage, emitted, cargo))
            elif step > self._newest:
                self._newest = step
                yield emitted.signals, cargo

    def doses(self) -> dict[str, float]:
        return {column: float(values[0]) for column, values in self._chain.readings().items()}

    def set_severities(self, severities: Severities) -> None:
        """From the next message on. The doses of those shifts start afresh."""
        self._chain.set_severities(severities)
        for slot, context in zip(self._chain.slots, self._chain.contexts, strict=True):
            if slot.label in severities:
                context.clear_records()

    def drop_waiting(self) -> None:
        self._waiting.clear()

    def _pace(self, arrived: int) -> None:
        """Stages that act over time, such as a lag or a drift, are told the stream's own period."""
        before, self._arrived = self._arrived, arrived
        if before is None:
            return
        self._gaps += 1
        self._period += (arrived - before - self._period) / min(self._gaps, 50)
        if abs(self._period - self._told) > 0.01 * self._told:
            self._told = self._period
            paced = dataclasses.replace(self._chain.interface, physics_step=max(round(self._period), 1), substeps=1)
            for context in self._chain.contexts:
                context.interface = paced
