"""Robust adversarial model-based offline RL (Rigter, Lacerda and Hawes, 2022): MOPO with no penalty, whose model goes
on learning to lower the policy's value while it still fits the data.

Departure: as in MOPO, the model learns when an episode ends.
"""

from __future__ import annotations

import torch
from pydantic import Field

from robustrl_ros.training.offline.methods.base import Figures, Stage
from robustrl_ros.training.offline.methods.mopo import Mopo


class Rambo(Mopo):
    """RAMBO."""

    class Settings(Mopo.Settings):
        penalty: float = Field(0, ge=0)
        real: float = Field(0.5, ge=0, lt=1)
        cloning_steps: int = Field(20_000, ge=0)  # of the actor, before the rest
        adversary_weight: float = Field(3e-4, ge=0)
        adversary_steps: int = Field(1000, ge=1)  # of the model, in each round

    def stages(self) -> list[Stage]:
        model, policy = super().stages()
        return [model, Stage("cloning the data", self.options.cloning_steps, self.clone), policy]

    def clone(self, step: int) -> Figures:
        return {"cloning_loss": self.actor_optimiser.minimise(self.cloning_loss(self.data.sample(self.batch_size)))}

    def oppose(self) -> None:
        left = self.options.adversary_steps
        while True:
            for step in self.model.rollout(self.batch_size, lambda state: self.actor.sample(state)[0]):
                batch = step.batch
                with torch.no_grad():
                    ahead = self.critics(batch.next_state, self.actor(batch.next_state)).amin(dim=0)
                    expected = self.critics(batch.state, batch.action).amin(dim=0)
                advantage = batch.reward + self.gamma * batch.continues * ahead - expected
                self.model.oppose(step, advantage, self.options.adversary_weight)
                if not (left := left - 1):
                    return

    def update(self, step: int) -> Figures:
        if step and step % self.options.every == 0:
            self.oppose()
        return super().update(step)
