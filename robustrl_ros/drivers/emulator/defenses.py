"""A scenario's defenses between a stand-in and a user's program. They are made for the control rate, and run at it."""

from __future__ import annotations

import itertools

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.engine.plan import Plan


class LinkDefenses:
    def __init__(self, plan: Plan, seed: int, state_period: int) -> None:
        self._sensing, self._acting = (
            Chain(plan.defenses_on(edge), plan.interface, [seed], waits=False) for edge in ("observation", "action")
        )
        self._period = plan.interface.period if state_period < plan.interface.period else 0
        self._states, self._commands, self._next = itertools.count(), itertools.count(), 0
        self._defended: Signals = {}

    def state(self, signals: Signals, sampled: int, now: int) -> Signals:
        """Where states come faster than control steps, the defended signals are held between those."""
        if self._sensing.slots and now >= self._next:
            self._next = max(self._next + self._period, now + self._period // 2)
            time = np.array([now])
            frame = self._sensing.lockstep(Frame(signals, np.array([sampled]), time), next(self._states), time)
            self._defended = {name: x for name, x in frame.signals.items() if x is not signals.get(name)}
        return {**signals, **self._defended}

    def command(self, signals: Signals, now: int) -> Signals:
        """Each command counts as a control step."""
        if not self._acting.slots:
            return signals
        time = np.array([now])
        return self._acting.lockstep(Frame(signals, time, time), next(self._commands), time).signals

    def readings(self) -> dict[str, np.ndarray]:
        return self._sensing.readings() | self._acting.readings()
