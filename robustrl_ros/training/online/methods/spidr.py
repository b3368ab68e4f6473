"""Sim-to-real via pessimistic domain randomisation (As et al., 2025): the cost is raised by how far other draws of the
dynamics disagree about the next state.

Departures: the learner is PPO-Lagrangian. To save simulation, the disagreement is measured once in `every` steps and
held, over the plant's shifts alone. Its weight is not tuned: the first rollout sets it, to `pessimism` of the budget.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.seeds import Purpose, episode_seed, generator
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.plan import Condition
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.methods.lagrangian import Lagrangian
from robustrl_ros.training.online.methods.randomisation import Randomised


class Spidr(Randomised, Lagrangian):
    """The Lagrangian under domain randomisation, wary of where the dynamics matter."""

    class Settings(Lagrangian.Settings):
        pessimism: float = Field(0.5, gt=0, lt=1)
        models: int = Field(4, ge=2, le=64)
        every: int = Field(8, ge=1)

    def build(self) -> None:
        super().build()
        self.weight, self._runner = np.zeros(1), self.setup.runner_under(self.setup.specs)
        self._dynamics = Condition("dynamics", frozenset(slot.label for slot in self._runner.plan.shifts_on("plant")))
        if not self._dynamics.shifts:
            raise InputError("spidr needs shifts of the dynamics", "shifts")
        with within("method"):
            self._runner.loop(self._dynamics, [0]).plant.plant.get_state()

    def step(self, loop: Loop, inputs: Inputs, actions: Signals) -> Inputs:
        if not loop.plant.step:
            drawn = generator(loop.seeds[0], "models").integers(2**31, size=len(loop.seeds) * self.options.models)
            seeds = [episode_seed(0, number, Purpose.TRAINING) for number in drawn.tolist()]
            self._others = self._runner.loop(self._dynamics, seeds).plant
            self._held = np.zeros(len(loop.seeds))
        if loop.plant.step % self.options.every == 0:
            self._held[loop.episodes] = self.disagreement(loop, actions)
        loop.step(actions)
        return {"disagreement": self._held[loop.episodes]}

    def disagreement(self, loop: Loop, actions: Signals) -> np.ndarray:
        """The summed variances of the next observation, each signal over its scale."""
        others, models, batch = self._others, self.options.models, len(loop.episodes)
        if len(others.now) > batch * models:
            others.keep(np.arange(batch * models))
        others.plant.set_state(np.repeat(loop.plant.plant.get_state(), models, axis=0))
        repeated = {name: np.repeat(x, models, axis=0) for name, x in actions.items()}
        others.send(Frame(loop.interface.whole_command(repeated, batch * models), others.now, others.now))
        signals = others.advance().signals
        parts = [signals[name] / signal.scale for name, signal in loop.interface.sensed.items()]
        return np.asarray(sum(x.reshape(batch, models, -1).var(axis=1).sum(axis=1) for x in parts))

    def costs(self, experience: Experience) -> np.ndarray:
        disagreement = experience["disagreement"]
        if not self.weight[0] and disagreement.any():
            self.weight[:] = self.options.pessimism * self.budget / (disagreement.mean() * self.length[0])
        return np.asarray(experience["cost"] + self.weight * disagreement)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"weight": self.weight}
