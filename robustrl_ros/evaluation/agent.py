"""A policy with its state and the defenses that follow it. The policy node runs one too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import RunError, blaming, unknown
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND

if TYPE_CHECKING:
    from robustrl_ros.evaluation.plan import Condition, Plan


class Agent:
    def __init__(self, plan: Plan, condition: Condition, seeds: Sequence[int]) -> None:
        self.policy, self.interface = plan.policy, plan.interface
        self.name = f"the policy {plan.source.name}"
        self.state: State = {}
        self.defenses = Chain(plan.defenses_on("action", condition), self.interface, seeds, waits=False)

    def act(self, frame: Frame, step: int, now: np.ndarray) -> Frame:
        interface = self.interface
        signals = {name: frame.signals[name] for name in interface.observations} | {"time": now / SECOND}
        with blaming(self.name):
            answer = self.policy.act(signals, self.state)
            given = answer if isinstance(answer, Mapping) else {next(iter(interface.driven)): answer}
            for name in given.keys() - interface.actions.keys():
                raise RunError(f"{self.name} returned an {unknown('action', name, interface.actions)}")
            for name in interface.driven.keys() - given.keys():
                raise RunError(f"{self.name} returned no {name}")
            actions = {
                name: self._checked(name, given[name], signal, len(now), step)
                if name in given
                else np.full((len(now), *signal.shape), signal.center)
                for name, signal in interface.actions.items()
            }
        return self.defenses.lockstep(Frame(actions, frame.sampled, now), step, now)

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
        self.defenses.keep(rows)
