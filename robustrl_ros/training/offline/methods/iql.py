"""Implicit Q-learning (Kostrikov, Nair and Levine, 2022): values of the data's better actions, and weighted cloning.

Departure: the value, the critics and the actor take their steps together, from one pass.
"""

from __future__ import annotations

import math

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.core.options import Options
from robustrl_ros.training.mlp import Mlp, Optimiser, Target
from robustrl_ros.training.offline.methods.base import Algorithm, Figures
from robustrl_ros.training.offline.networks import Critics, GaussianActor
from robustrl_ros.training.offline.transitions import Batch

MOST_WEIGHT = 100.0


class Iql(Algorithm):
    """IQL."""

    class Settings(Options):
        expectile: float = Field(0.7, gt=0, lt=1)
        beta: float = Field(3, ge=0)  # the inverse temperature of the actor's weights; 0 is plain cloning

    actor: GaussianActor

    def build(self) -> None:
        shape = (self.data.states, self.data.actions, self.hidden)
        self.actor, self.critics = GaussianActor(*shape), Critics(*shape)
        self.value_network, self.target = Mlp([self.data.states, *self.hidden, 1]), Target(self.critics, self.tau)
        values = [*self.critics.parameters(), *self.value_network.parameters()]
        self.optimiser = Optimiser((self.actor.parameters(), self.rate), (values, self.rate))

    def value(self, state: Tensor) -> Tensor:
        return self.value_network(state).squeeze(1)

    @torch.no_grad()
    def backup(self, batch: Batch) -> Tensor:
        return torch.addcmul(batch.reward, batch.continues, self.value(batch.next_state), value=self.gamma)

    def critic_loss(self, batch: Batch, step: int) -> Tensor:
        return (self.critics(batch.state, batch.action) - self.backup(batch)).square().mean()

    def actor_loss(self, batch: Batch, weights: Tensor, step: int) -> Tensor:
        return -(weights * self.actor.log_prob(batch.state, batch.action)).mean()

    def update(self, step: int) -> Figures:
        batch, expectile = self.sample(step), self.options.expectile
        value = self.value(batch.state)
        advantage = self.target(batch.state, batch.action).amin(dim=0) - value
        weights = (self.options.beta * advantage.detach()).exp().clamp(max=MOST_WEIGHT)
        value_loss = (torch.where(advantage > 0, expectile, 1 - expectile) * advantage.square()).mean()
        critic_loss, actor_loss = self.critic_loss(batch, step), self.actor_loss(batch, weights, step)
        self.optimiser.set_rate(self.rate * (1 + math.cos(math.pi * step / self.steps)) / 2)
        self.optimiser.minimise(value_loss + critic_loss + actor_loss)
        self.target.follow()
        return {"value": value.detach().mean(), "critic_loss": critic_loss.detach(), "actor_loss": actor_loss.detach()}
