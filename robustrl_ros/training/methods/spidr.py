"""Sim-to-real via pessimistic domain randomisation (As et al., 2025): the cost is raised by how far other draws of the
dynamics disagree about the next state.

Departures: the learner is PPO-Lagrangian. To save simulation, the disagreement is measured once in `every` steps and
held, over the plant's shifts alone. Its weight is not tuned: the first rollout sets it, to `pessimism` of the budget.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import Purpose, episode_seed, generator
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.shifted_plant import ShiftedPlant
from robustrl_ros.training.arena import Arena, command_of
from robustrl_ros.training.experience import Experience, View
from robustrl_ros.training.methods.base import METHODS
from robustrl_ros.training.methods.lagrangian import Lagrangian
from robustrl_ros.training.methods.randomisation import Randomised


@METHODS.register("spidr")
class Spidr(Randomised, Lagrangian):
    """The Lagrangian under domain randomisation, wary of where the dynamics matter."""

    class Settings(Lagrangian.Settings):
        pessimism: float = Field(0.5, gt=0, lt=1)
        models: int = Field(4, ge=2, le=64)
        every: int = Field(8, ge=1)

    def build(self) -> None:
        super().build()
        self.weight, self._plan = np.zeros(1), self.ground.plan_under(self.ground.specs)
        self._dynamics = Condition("dynamics", frozenset(slot.label for slot in self._plan.shifts_on("plant")))
        if not self._dynamics.shifts:
            raise InputError("spidr needs shifts of the dynamics", "shifts")
        if not ShiftedPlant(self._plan, self._dynamics, [0]).plant.simulations():
            raise InputError("spidr copies a state from one simulation to others, which needs a MuJoCo task", "method")

    def step(self, arena: Arena, view: View, actions: Signals) -> View:
        if not arena.rig.step:
            drawn = generator(arena.seeds[0], "models").integers(2**31, size=len(arena.seeds) * self.options.models)
            seeds = [episode_seed(0, number, Purpose.TRAINING) for number in drawn.tolist()]
            self._others = ShiftedPlant(self._plan, self._dynamics, seeds)
            self._held = np.zeros(len(arena.seeds))
        if arena.rig.step % self.options.every == 0:
            self._held[arena.episodes] = self.disagreement(arena, actions)
        arena.step(actions)
        return {"disagreement": self._held[arena.episodes]}

    def disagreement(self, arena: Arena, actions: Signals) -> np.ndarray:
        """The summed variances of the next observation, each signal over its scale."""
        others, models, batch = self._others, self.options.models, len(arena.episodes)
        if len(others.now) > batch * models:
            others.keep(np.arange(batch * models))
        own = arena.rig.plant.simulations()
        for index, physics in enumerate(others.plant.simulations()):
            physics.adopt(own[index // models])
        others.send(
            command_of({name: np.repeat(x, models, axis=0) for name, x in actions.items()}, others.frame, others)
        )
        signals = others.advance().signals
        parts = [signals[name] / signal.scale for name, signal in arena.interface.sensed.items()]
        return np.asarray(sum(x.reshape(batch, models, -1).var(axis=1).sum(axis=1) for x in parts))

    def costs(self, experience: Experience) -> np.ndarray:
        disagreement = experience["disagreement"]
        if not self.weight[0] and disagreement.any():
            self.weight[:] = self.options.pessimism * self.budget / (disagreement.mean() * self.length[0])
        return np.asarray(experience["cost"] + self.weight * disagreement)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"weight": self.weight}
