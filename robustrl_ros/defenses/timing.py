"""Defenses that concern time: frames that are old, and actions that change too fast."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like, namespace, per_row
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND, Seconds
from robustrl_ros.defenses.base import Defense, register_defense

_RATES = {"joint_position": "joint_velocity", "orientation": "angular_velocity"}


@register_defense("delay_compensation")
class DelayCompensation(Defense):
    """Carry each signal forward by its frame's age, plus `lead` for a delay that is known to follow the policy.

    Joint angles and the orientation move at their measured rates, and other signals at the slope between their
    last two samples. On a robot it acts on the first two alone unless `signals` says otherwise: the slope of a
    velocity is mostly impacts.
    """

    reports = ("horizon",)

    lead: Seconds = 0.0
    max_horizon: Seconds = 0.1

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if self.signals is None:
            self._targets = {name: s for name, s in self._targets.items() if name in _RATES} or self._targets

    def apply(self, frame: Frame, context: Context) -> Frame:
        seconds = np.clip((context.now - frame.sampled) / SECOND + self.lead, 0, self.max_horizon)
        context.record("horizon", seconds)
        changed = {}
        for name, signal in self._targets.items():
            x, turns = frame.signals[name], signal.kind == "orientation"
            if _RATES.get(name) in frame.signals:
                rate = frame.signals[_RATES[name]]
            else:
                rate = self._slope(x, turns, frame.sampled, context.state.setdefault(name, {}))
            move = like(rate * per_row(like(seconds, rate), rate), x)
            moved = rotations.turned(x, move) if turns else x + move
            changed[name] = namespace(x).where(per_row(like(seconds, x), x) > 0, moved, x)
        return frame.with_signals(changed)

    @staticmethod
    def _slope(x: Array, turns: bool, sampled: np.ndarray, state: State) -> Array:
        """Between the last two samples. A frame that is repeated, or older than the last, leaves it as it was."""
        xp, last, then = namespace(x), state.get("last", x), np.asarray(state.get("sampled", sampled))
        change = rotations.between(last, x) if turns else x - last
        gap = per_row(like((sampled - then) / SECOND, x), change)
        state["slope"] = xp.where(gap > 0, change / xp.clip(gap, 1e-9, None), state.get("slope", change))
        state["last"], state["sampled"] = xp.where(gap > 0, x, last), np.maximum(sampled, then)
        return state["slope"]


@register_defense("rate_limit")
class RateLimit(Defense):
    """Let each action change by at most `rate` a second, from the plant's action at rest."""

    edge = "action"
    reports = ("limited",)

    rate: float | None = Field(None, gt=0, le=1e9)  # by default, what each element keeps within in clean episodes
    coverage: float = Field(0.99, gt=0, le=1)  # of their steps

    _most: dict[str, np.ndarray | float]  # a step

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._most = {}
        for name, signal in self._targets.items():
            if self.rate:
                self._most[name] = self.rate * setup.interface.dt
                continue
            rest = np.broadcast_to(signal.center, (1, *signal.shape))
            moves = np.abs(np.concatenate([np.diff(clean[name], axis=0, prepend=rest) for clean in setup.clean()]))
            usual = np.quantile(moves, self.coverage, axis=0)
            # A limit of zero would freeze an element that moves seldom, such as a gripper.
            self._most[name] = np.where(usual > 0, usual, np.where(moves.any(axis=0), moves.max(axis=0), np.inf))

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        xp, most = namespace(x), like(self._most[name], x)
        last = state["last"] if "last" in state else like(self._targets[name].center, x)
        y = state["last"] = xp.minimum(xp.maximum(x, last - most), last + most)
        context.record("limited", np.asarray(y != x).reshape(len(x), -1).mean(axis=1))
        return y
