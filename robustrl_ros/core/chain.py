"""Stages in order, over a batch of episodes. Both engines run their stages through this."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.errors import RunError, blaming
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import RECENT, Interface
from robustrl_ros.core.stage import Context, Severities, Slot
from robustrl_ros.core.state import State


class Stages:
    """Some stages, each with its context for one batch."""

    def __init__(
        self, slots: Sequence[Slot], interface: Interface, seeds: Sequence[int], severities: Severities | None = None
    ) -> None:
        self.slots = list(slots)
        self.interface = interface
        self.contexts = [Context(interface, seeds, slot.label) for slot in slots]
        for slot, context in zip(slots, self.contexts, strict=True):
            context.range = (severities or {}).get(slot.label) or slot.stage.stated_range()

    def set_severities(self, severities: Severities) -> None:
        """Change them in the middle of the episodes."""
        for slot, context in zip(self.slots, self.contexts, strict=True):
            if slot.label in severities:
                context.set_range(severities[slot.label])

    def readings(self) -> dict[str, np.ndarray]:
        """Doses and whatever else the stages report, by column."""
        return {
            column: slot.stage.reading(name, context)
            for slot, context in zip(self.slots, self.contexts, strict=True)
            for name, column in zip(slot.stage.reports, slot.columns, strict=True)
        }

    def states(self) -> State:
        return {slot.label: context.state for slot, context in zip(self.slots, self.contexts, strict=True)}

    def keep(self, rows: np.ndarray) -> None:
        for context in self.contexts:
            context.keep(rows)

    def begin(self, index: int, step: int, now: np.ndarray) -> np.ndarray | None:
        context = self.contexts[index]
        context.step, context.now = step, now
        return self.slots[index].stage.begin(context)


class Chain(Stages):
    """The stages on one edge.

    In lockstep a delayed frame waits here, right after its delay, until a step at which it is due. On the way to
    the actuators (`waits=False`) it goes on at once, for the plant to apply at the physics step when it is due.
    """

    def __init__(
        self, slots: Sequence[Slot], interface: Interface, seeds: Sequence[int], waits: bool,
        severities: Severities | None = None,
    ) -> None:  # fmt: skip
        super().__init__(slots, interface, seeds, severities)
        self.waits = waits
        self._emitted: list[Frame | None] = [None] * len(slots)
        self._waiting: list[list[Frame]] = [[] for _ in slots]

    def lockstep(self, frame: Frame, step: int, now: np.ndarray, victim: State | None = None) -> Frame:
        """One frame for one frame. Where a stage emits nothing, its previous frame is repeated."""
        lags = [lag for index in range(len(self.slots)) if (lag := self.begin(index, step, now)) is not None]
        if RECENT in frame.signals:
            frame = self._sample(frame, sum(lags, np.zeros_like(now)))
        for index, slot in enumerate(self.slots):
            emitted = self._apply(index, frame, victim)
            previous = self._emitted[index] or frame
            if emitted is None:
                emitted = previous
            elif emitted.lost is not None:
                emitted = previous.where(emitted.lost, emitted.with_signals({}))
            frame = self._emitted[index] = emitted
            if self.waits and slot.stage.delays:
                frame = self._newest_due(self._waiting[index], frame, now)
        return frame

    def realtime(
        self, frame: Frame, step: int, start: int = 0, victim: State | None = None
    ) -> tuple[Frame | None, int]:
        """Run a batch of one from stage `start` until the frame is lost, delayed or through.

        Returns the frame and the stage to go on from once it is due.
        """
        for index in range(start, len(self.slots)):
            self.begin(index, step, frame.due)
            emitted = self._apply(index, frame, victim)
            if emitted is None or (emitted.lost is not None and emitted.lost[0]):
                return None, len(self.slots)
            if emitted.due[0] > frame.due[0]:
                return emitted, index + 1
            frame = emitted
        return frame, len(self.slots)

    def keep(self, rows: np.ndarray) -> None:
        super().keep(rows)
        self._emitted = [frame and frame.take(rows) for frame in self._emitted]
        self._waiting = [[frame.take(rows) for frame in frames] for frames in self._waiting]

    def _apply(self, index: int, frame: Frame, victim: State | None) -> Frame | None:
        slot, context = self.slots[index], self.contexts[index]
        if slot.stage.watches_victim:
            context.victim = victim or {}
        with blaming(slot.label):
            emitted = slot.stage.apply(frame, context)
        if emitted is not None and not isinstance(emitted, Frame):
            raise RunError(f"{slot.label} returned {type(emitted).__name__}, not a Frame or None")
        return emitted

    def _sample(self, frame: Frame, lag: np.ndarray) -> Frame:
        """Send the true sample from which `lag` ends on a control step. Whole periods are then spent waiting."""
        signals = dict(frame.signals)
        recent = signals.pop(RECENT)
        back = lag % self.interface.period // self.interface.physics_step
        if back.any():
            older, start = recent[np.arange(len(back)), back - 1], 0
            for name, signal in self.interface.sensed.items():
                x = signals[name]
                values = np.where(back[:, None] > 0, older[:, start : start + signal.size], x.reshape(len(x), -1))
                signals[name] = values.reshape(x.shape).astype(x.dtype, copy=False)
                start += signal.size
        age = back * self.interface.physics_step
        return Frame(signals, frame.sampled - age, frame.due - age)

    @staticmethod
    def _newest_due(waiting: list[Frame], frame: Frame, now: np.ndarray) -> Frame:
        """`waiting[0]` is what was last handed on: at first the episode's first frame, from a robot at rest."""
        waiting.append(frame)
        spent = 0
        for index in range(1, len(waiting)):
            due = waiting[index].due <= now
            waiting[0] = waiting[index].where(due, waiting[0])
            spent = index if due.all() else spent
        del waiting[1 : spent + 1]
        return waiting[0]
