"""The one loop of the in-process engine: a plant between its shifts, with the policy outside.

Runs, studies, training and the Gymnasium wrapper all drive it: `observe`, then `step`, then `drop_ended`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.engine.scoring import Scorekeeper
from robustrl_ros.engine.shifted_plant import ShiftedPlant, observed
from robustrl_ros.plants.base import Plant

Row = dict[str, Any]


class Loop:
    """A batch of episodes, which start together when it is made. One that has ended stays until `drop_ended`."""

    def __init__(
        self, plan: Plan, plant: Plant, condition: Condition, seeds: Sequence[int], severities: Severities | None = None
    ) -> None:
        self.plan, self.interface, self.condition, self.seeds = plan, plan.interface, condition, list(seeds)
        self.plant = ShiftedPlant(plan, plant, condition, seeds, severities)
        self._sensing = Chain(plan.shifts_on("observation", condition), self.interface, seeds, True, severities)
        self._actuating = Chain(plan.shifts_on("action", condition), self.interface, seeds, False, severities)
        self._score = Scorekeeper(plan, len(seeds))
        self._score.tally(self.frame)
        self.episodes = np.arange(len(seeds))  # for each row, its place among `seeds`

    @property
    def frame(self) -> Frame:
        """The plant's own, undisrupted."""
        return self.plant.frame

    @property
    def signals(self) -> Signals:
        """The last observation as a policy is given it."""
        return {**self.observation.signals, "time": self.plant.now / SECOND}

    def observe(self, victim: State | None = None) -> Frame:
        """The present frame after the shifts. Call it once a step. `victim` is what an attacker may read."""
        plant = self.plant
        self.observation = self._sensing.lockstep(observed(plant.frame, self.interface), plant.step, plant.now, victim)
        return self.observation

    def send(self, command: Frame, victim: State | None = None) -> Frame:
        """Queue a command, and give it as the shifts left it."""
        shifted = self._actuating.lockstep(command, self.plant.step, self.plant.now, victim)
        self.plant.send(shifted)
        return shifted

    def advance(self, force: np.ndarray | None = None) -> None:
        """Simulate one control period. `force` is an adversary's, on top of any push."""
        self._score.tally(self.plant.advance(force))

    def step(self, actions: Signals, victim: State | None = None, force: np.ndarray | None = None) -> None:
        """`send` and `advance`, for actions that answer the last observation."""
        actions = self.interface.whole_command(actions, len(self.episodes))
        self.send(Frame(actions, self.observation.sampled, self.plant.now), victim)
        self.advance(force)

    def scores(self) -> dict[int, Row]:
        """Of the episodes that end at the present frame, by their rows."""
        ended = np.flatnonzero(self.frame.signals["done"]).tolist()
        return dict(zip(ended, self._score.scores(ended), strict=True)) if ended else {}

    def readings(self) -> dict[str, np.ndarray]:
        """The doses so far, by column."""
        return self.plant.readings() | self._sensing.readings() | self._actuating.readings()

    def severities(self) -> list[np.ndarray]:
        """Of each shift at this step. Those on the action have none before the first step."""
        chains = (self.plant.shifts, self._sensing, self._actuating)
        return [context.severity for chain in chains for context in chain.contexts]

    def drop_ended(self) -> np.ndarray:
        """Go on without the episodes that have ended. Gives the rows that are kept."""
        rows = np.flatnonzero(~self.frame.signals["done"])
        self.episodes, self.observation = self.episodes[rows], self.observation.take(rows)
        if len(rows):
            for part in (self.plant, self._sensing, self._actuating, self._score):
                part.keep(rows)
        return rows
