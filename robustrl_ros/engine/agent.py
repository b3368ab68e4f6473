"""A policy with its state and the defenses around and after it. The policy node runs one too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.chain import Chain, Stages
from robustrl_ros.core.errors import RunError, blaming, unknown
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.state import State, keep, mapped
from robustrl_ros.core.units import SECOND
from robustrl_ros.defenses.base import PolicyDefense
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.policies.base import Policy, named_actions


class Agent:
    def __init__(
        self, plan: Plan, policy: Policy, condition: Condition, seeds: Sequence[int],
        severities: Severities | None = None,
    ) -> None:  # fmt: skip
        self.policy, self.interface = policy, plan.interface
        self.name = f"the policy {plan.source.name}"
        realtime = plan.scenario.clock == "realtime"
        self.state: State = self.policy.start(seeds, condition.name, realtime) if plan.source.reports else {}
        self._reports = bool(plan.source.reports)
        self.epoch = 0  # ns on the policy's own clock when the episode began. Only a robot that never rests has any
        self.shifts = Chain(plan.shifts_on("policy", condition), self.interface, seeds, False, severities)
        self.defenses = Chain(plan.defenses_on("action", condition), self.interface, seeds, waits=False)
        self._around = Stages(plan.defenses_on("policy", condition), self.interface, seeds)

    def act(self, frame: Frame, step: int, now: np.ndarray) -> Frame:
        signals = {name: frame.signals[name] for name in self.interface.observations} | {
            "time": (now + self.epoch) / SECOND
        }
        if self.shifts.slots:
            signals = dict(self.shifts.lockstep(Frame(signals, frame.sampled, frame.due), step, now).signals)
        if self._around.slots:
            self._around.begin(0, step, now)
            actions = self._answer_copies(Frame(signals, frame.sampled, frame.due), step)
        else:
            actions = self._answer(signals, self.state, step)
        return self.defenses.lockstep(Frame(actions, frame.sampled, now), step, now)

    def readings(self) -> dict[str, np.ndarray]:
        """What the policy, its shifts and the defenses around and after it report, by column."""
        own = self.policy.readings(self.state) if self._reports else {}
        return own | self.shifts.readings() | self._around.readings() | self.defenses.readings()

    def _answer_copies(self, frame: Frame, step: int) -> dict[str, np.ndarray]:
        """Every copy starts from the episode's one state. The next is their median, as the action is."""
        slot, context, batch = self._around.slots[0], self._around.contexts[0], len(frame.due)
        defense = slot.stage
        assert isinstance(defense, PolicyDefense)

        def repeated(x: np.ndarray) -> np.ndarray:
            return np.repeat(x, defense.samples, axis=0)

        def grouped(x: np.ndarray) -> np.ndarray:
            return x.reshape(batch, defense.samples, *x.shape[1:])

        with blaming(slot.label):
            copies = {name: x.reshape(-1, *x.shape[2:]) for name, x in defense.copies(frame, context).items()}
        signals = {name: copies[name] if name in copies else repeated(x) for name, x in frame.signals.items()}
        state = mapped(self.state, repeated)
        answers = mapped(self._answer(signals, state, step), grouped)
        self.state = mapped(state, lambda x: np.median(grouped(x), axis=1) if x.dtype.kind == "f" else grouped(x)[:, 0])
        with blaming(slot.label):
            actions = defense.combine(answers, context)
            return {name: actions[name].astype(signal.dtype) for name, signal in self.interface.actions.items()}

    def _answer(self, signals: Signals, state: State, step: int) -> dict[str, np.ndarray]:
        interface, batch = self.interface, len(signals["time"])
        with blaming(self.name):
            given = named_actions(self.policy.act(signals, state), interface, batch)
            for name in given.keys() - interface.actions.keys():
                raise RunError(f"{self.name} returned an {unknown('action', name, interface.actions)}")
            for name in interface.driven.keys() - given.keys():
                raise RunError(f"{self.name} returned no {name}")
            return {
                name: self._checked(name, given[name], signal, batch, step)
                if name in given
                else np.full((batch, *signal.shape), signal.center)
                for name, signal in interface.actions.items()
            }

    def _checked(self, name: str, given: Any, signal: Signal, batch: int, step: int) -> np.ndarray:
        x = np.asarray(given, dtype=float)
        if x.size != batch * signal.size or (x.ndim > 1 and len(x) != batch):
            raise RunError(f"{self.name} returned {name} of shape {x.shape}, not {(batch, *signal.shape)}")
        x = x.reshape(batch, *signal.shape)
        if not np.isfinite(x).all():
            what = "NaN" if np.isnan(x).any() else "infinity"
            raise RunError(f"{self.name} returned {what} in {name} at step {step}")
        if signal.kind == "discrete" and ((x != x.round()) | (x < signal.low) | (x > signal.high)).any():
            raise RunError(f"{self.name} returned {name} outside the whole numbers from {signal.low} to {signal.high}")
        return x.astype(signal.dtype)

    def keep(self, rows: np.ndarray) -> None:
        keep(self.state, rows)
        for stages in (self.shifts, self._around, self.defenses):
            stages.keep(rows)
