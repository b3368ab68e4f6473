"""ROMB (RobustRLlib's first-order form of Chen et al., 2025): IQL that also learns from short rollouts of a model,
while the model learns to lower the policy's value.

Departures: the model learns when an episode ends. Each rollout serves one step, in which every likelihood ratio is 1,
so the paper's clip and mask would never act and are left out.
"""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.training.offline.dynamics import Ensemble, EnsembleSettings, Prediction
from robustrl_ros.training.offline.methods.base import Figures, Stage
from robustrl_ros.training.offline.methods.iql import Iql
from robustrl_ros.training.offline.transitions import Batch, joined

GAE_LAMBDA = 0.95


class Romb(Iql):
    """IQL with an adversarial model."""

    class Settings(Iql.Settings, EnsembleSettings):
        every: int = Field(10, ge=1)  # updates between those with rollouts
        model_weight: float = Field(0.5, ge=0)  # of the rollouts in the critics' loss
        gradient_weight: float = Field(0.1, ge=0)  # of their policy gradient in the actor's
        adversary_weight: float = Field(1 / 3000, ge=0)

    def build(self) -> None:
        super().build()
        self.model = Ensemble(self.data, self.options, self.gamma)

    def stages(self) -> list[Stage]:
        return [Stage("fitting the model", self.options.model_steps, self.model.fit), *super().stages()]

    @torch.no_grad()
    def imagine(self) -> tuple[Prediction, Tensor]:
        """All the steps of some rollouts, and their standardised advantages."""
        steps = list(self.model.rollout(self.batch_size, lambda state: self.actor.sample(state).clamp(-1, 1)))
        advantages: list[Tensor] = []
        for batch, *_ in reversed(steps):
            own = self.backup(batch) - self.value(batch.state)
            if advantages:
                own[batch.continues > 0] += self.gamma * GAE_LAMBDA * advantages[0]
            advantages.insert(0, own)
        batches, drawn, uncertainty = zip(*steps, strict=True)
        x = torch.cat(advantages)
        return Prediction(joined(*batches), torch.cat(drawn), torch.cat(uncertainty)), (x - x.mean()) / (x.std() + 1e-6)

    def critic_loss(self, batch: Batch, step: int) -> Tensor:
        loss = super().critic_loss(batch, step)
        if step % self.options.every:
            return loss
        return loss + self.options.model_weight * super().critic_loss(self._imagined.batch, step)

    def actor_loss(self, batch: Batch, weights: Tensor, step: int) -> Tensor:
        loss = super().actor_loss(batch, weights, step)
        if step % self.options.every:
            return loss
        return loss + self.options.gradient_weight * super().actor_loss(self._imagined.batch, self._advantages, step)

    def update(self, step: int) -> Figures:
        if step % self.options.every == 0:
            self._imagined, self._advantages = self.imagine()
            batch = self._imagined.batch
            advantage = self.backup(batch) - self.target(batch.state, batch.action).amin(dim=0)
            self.model.oppose(self._imagined, advantage, self.options.adversary_weight)
        return super().update(step)
