"""TD3+BC (Fujimoto and Gu, 2021): TD3, whose actor also keeps near the data's actions."""

from __future__ import annotations

import torch
from pydantic import Field

from robustrl_ros.core.options import Options
from robustrl_ros.training.mlp import Optimiser, Target
from robustrl_ros.training.offline.methods.base import Algorithm, Figures
from robustrl_ros.training.offline.networks import Actor, Critics

NOISE, NOISE_CLIP, ACTOR_EVERY = 0.2, 0.5, 2


class Td3Bc(Algorithm):
    """TD3+BC."""

    class Settings(Options):
        alpha: float = Field(2.5, ge=0)  # the weight of Q, over its mean size, against the cloning; 0 is plain cloning

    def build(self) -> None:
        shape = (self.data.states, self.data.actions, self.hidden)
        self.actor, self.critics = Actor(*shape), Critics(*shape)
        self.target_actor, self.target = Target(self.actor, self.tau), Target(self.critics, self.tau)
        self.actor_optimiser = Optimiser((self.actor.parameters(), self.rate))
        self.critic_optimiser = Optimiser((self.critics.parameters(), self.rate))

    def update(self, step: int) -> Figures:
        batch = self.sample(step)
        noise = (NOISE * torch.randn_like(batch.action)).clamp(-NOISE_CLIP, NOISE_CLIP)
        ahead = self.target(batch.next_state, (self.target_actor(batch.next_state) + noise).clamp(-1, 1)).amin(dim=0)
        backup = torch.addcmul(batch.reward, batch.continues, ahead, value=self.gamma)
        loss = (self.critics(batch.state, batch.action) - backup).square().mean()
        figures = {"critic_loss": self.critic_optimiser.minimise(loss), "value": ahead.mean()}
        if step % ACTOR_EVERY == ACTOR_EVERY - 1:
            action = self.actor(batch.state)
            value = self.critics.first(batch.state, action)
            gain = self.options.alpha * value.mean() / value.detach().abs().mean().clamp(min=1e-8)
            figures["actor_loss"] = self.actor_optimiser.minimise((action - batch.action).square().mean() - gain)
            self.target.follow()
            self.target_actor.follow()
        return figures
