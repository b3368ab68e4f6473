"""Soft actor-critic (Haarnoja et al., 2018), as the base of MOPO, RAMBO and RORL. By itself it is no offline method."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from robustrl_ros.training.mlp import Optimiser, Target
from robustrl_ros.training.offline.methods.base import Algorithm, Figures
from robustrl_ros.training.offline.networks import Critics, SquashedActor
from robustrl_ros.training.offline.transitions import Batch

FIRST_LOG_TEMPERATURE = -2.0  # for rewards of the order of 1


class Sac(Algorithm):
    actor: SquashedActor

    def build(self, critics: int = 2, actor_share: float = 1.0) -> None:
        """`actor_share` is the actor's learning rate, as a share of the critics'."""
        shape = (self.data.states, self.data.actions, self.hidden)
        self.actor, self.critics = SquashedActor(*shape), Critics(*shape, critics)
        self.target = Target(self.critics, self.tau)
        self.log_temperature = nn.Parameter(torch.tensor(FIRST_LOG_TEMPERATURE))
        self.actor_optimiser = Optimiser(([*self.actor.parameters(), self.log_temperature], actor_share * self.rate))
        self.critic_optimiser = Optimiser((self.critics.parameters(), self.rate))

    @torch.no_grad()
    def backup(self, batch: Batch) -> Tensor:
        action, log_prob = self.actor.sample(batch.next_state)
        ahead = self.target(batch.next_state, action).amin(dim=0) - self.log_temperature.exp() * log_prob
        return torch.addcmul(batch.reward, batch.continues, ahead, value=self.gamma)

    def critic_loss(self, batch: Batch, values: Tensor, step: int) -> Tensor:
        return (values - self.backup(batch)).square().mean()

    def actor_loss(self, batch: Batch, step: int) -> Tensor:
        """With the temperature's, which holds the entropy at minus the action's width."""
        action, log_prob = self.actor.sample(batch.state)
        loss = self.log_temperature.detach().exp() * log_prob - self.critics(batch.state, action).amin(dim=0)
        return loss.mean() - self.log_temperature * (log_prob.detach().mean() - self.data.actions)

    def cloning_loss(self, batch: Batch) -> Tensor:
        return (self.actor.sample(batch.state)[0] - batch.action).square().mean()

    def update(self, step: int) -> Figures:
        batch = self.sample(step)
        values = self.critics(batch.state, batch.action)
        figures = {"critic_loss": self.critic_optimiser.minimise(self.critic_loss(batch, values, step))}
        figures["actor_loss"] = self.actor_optimiser.minimise(self.actor_loss(batch, step))
        self.target.follow()
        return figures | {"value": values.detach().mean()}
