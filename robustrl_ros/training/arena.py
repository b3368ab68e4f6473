"""A batch of episodes in the in-process engine, with a learner in the policy's place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.scoring import Scorekeeper
from robustrl_ros.engine.shifted_plant import ShiftedPlant, observed


def command_of(actions: Signals, sensed: Frame, rig: ShiftedPlant) -> Frame:
    """Whatever `actions` leave out, such as the gains, keeps its center."""
    batch = len(rig.now)
    whole = {
        name: actions[name].reshape(batch, *signal.shape).astype(signal.dtype)
        if name in actions
        else np.full((batch, *signal.shape), signal.center)
        for name, signal in rig.interface.actions.items()
    }
    return Frame(whole, sensed.sampled, rig.now)


class Arena:
    """Unlike a `Batch`, it shows an episode's last frame, from which a learner bootstraps, until told to `keep`."""

    def __init__(self, plan: Plan, seeds: Sequence[int]) -> None:
        self.plan, self.interface, self.seeds, condition = plan, plan.interface, list(seeds), plan.conditions[-1]
        self.rig = ShiftedPlant(plan, condition, seeds)
        self._sensing = Chain(plan.shifts_on("observation", condition), self.interface, seeds, waits=True)
        self._actuating = Chain(plan.shifts_on("action", condition), self.interface, seeds, waits=False)
        self.score = Scorekeeper(plan, len(seeds))
        self.episodes = np.arange(len(seeds))
        self._sense()

    def _sense(self) -> None:
        rig = self.rig
        self.score.tally(rig.frame)
        self.sensed = self._sensing.lockstep(observed(rig.frame, self.interface), rig.step, rig.now)

    @property
    def signals(self) -> Signals:
        """As a policy is given them."""
        return {**self.sensed.signals, "time": self.rig.now / SECOND}

    def step(self, actions: Signals, force: np.ndarray | None = None) -> None:
        rig = self.rig
        rig.send(self._actuating.lockstep(command_of(actions, self.sensed, rig), rig.step, rig.now))
        rig.advance(force)
        self._sense()

    def severities(self) -> list[np.ndarray]:
        """Of each shift. Those on the action have none before the first step."""
        chains = (self._sensing, self._actuating)
        return [*self.rig.severities(), *(context.severity for chain in chains for context in chain.contexts)]

    def keep(self, rows: np.ndarray) -> None:
        self.episodes, self.sensed = self.episodes[rows], self.sensed.take(rows)
        if len(rows):
            for part in (self.rig, self._sensing, self._actuating, self.score):
                part.keep(rows)
