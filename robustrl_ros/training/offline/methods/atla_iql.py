"""ATLA-IQL (RobustRLlib's own): an adversary learns the perturbation of the state that lowers Q most, and the actor
also learns to give the data's action there.

Departures: the penalty on the perturbation's size comes before its tanh, where the adversary would otherwise stick at
a constant. RobustRLlib deploys a moving average of the actor; its IQL has none, so ours leaves that out of the gain.
"""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.training.mlp import Optimiser
from robustrl_ros.training.offline.methods.base import Figures
from robustrl_ros.training.offline.methods.iql import Iql
from robustrl_ros.training.offline.networks import SquashedActor
from robustrl_ros.training.offline.transitions import Batch

SIZE_PENALTY = 0.02


class AtlaIql(Iql):
    """IQL against a learned attack on its observations."""

    class Settings(Iql.Settings):
        epsilon: float = Field(0.025, gt=0)  # L∞, in spreads of the state
        ramp: int = Field(15_000, ge=0)  # the updates over which it rises from 0
        every: int = Field(10, ge=1)  # updates between those in which the actor meets the attack
        weight: float = Field(0.1, ge=0, le=1)  # of the attacked states, in those

    def build(self) -> None:
        super().build()
        self.adversary = SquashedActor(self.data.states, self.data.states, self.hidden)
        self.adversary_optimiser = Optimiser((self.adversary.parameters(), self.rate))

    def perturbation(self, state: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """And what it would be without its bound."""
        epsilon = self.options.epsilon * min((step + 1) / (self.options.ramp + 1), 1)
        mean, log_std = self.adversary.gaussian(state)
        drawn = mean + log_std.exp() * torch.randn_like(mean)
        return epsilon * drawn.tanh(), epsilon * drawn

    def actor_loss(self, batch: Batch, weights: Tensor, step: int) -> Tensor:
        clean = super().actor_loss(batch, weights, step)
        if step % self.options.every:
            return clean
        attacked = batch._replace(state=batch.state + self.perturbation(batch.state, step)[0].detach())
        return torch.lerp(clean, super().actor_loss(attacked, weights, step), self.options.weight)

    def update(self, step: int) -> Figures:
        state = self.data.sample(self.batch_size // 2).state
        change, unbounded = self.perturbation(state, step)
        value = self.critics(state + change, self.actor(state + change)).amin(dim=0)
        loss = self.adversary_optimiser.minimise((value + SIZE_PENALTY * unbounded.square().sum(dim=1)).mean())
        return super().update(step) | {"adversary_loss": loss}
