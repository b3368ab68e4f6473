"""Robust offline RL by conservative smoothing (Yang et al., 2022): SAC with many critics. The critics and the policy
are held smooth near the data's states, and values there are lowered by how far the critics disagree.

As in RobustRLlib, the actor only clones at first, and keeps a cloning term. Departures: the lowered values take one
perturbed state for each row, and `pessimism` falls linearly over the whole of training.
"""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options
from robustrl_ros.training.offline.methods.base import Stage
from robustrl_ros.training.offline.methods.sac import Sac
from robustrl_ros.training.offline.transitions import Batch

RISE_WEIGHT = 0.8  # a value that rises under a perturbation costs this, and one that falls costs the rest
LAST_PESSIMISM = 0.05  # as a share of the first


class Rorl(Sac):
    """RORL."""

    class Settings(Options):
        critics: int = Field(10, ge=2, le=100)
        samples: int = Field(20, ge=1, le=100)  # perturbed states, of which the worst counts
        epsilon: float = Field(0.005, gt=0)  # L∞, in spreads of the state; twice this for the lowered values
        q_smoothing: float = Field(1e-4, ge=0)
        policy_smoothing: float = Field(0.1, ge=0)
        ood_weight: float = Field(0.5, ge=0)
        pessimism: float = Field(2, ge=0)  # in deviations of the critics
        cloning_steps: int = Field(20_000, ge=0)
        cloning_weight: float = Field(1, ge=0)

    def build(self, critics: int = 2, actor_share: float = 1.0) -> None:
        super().build(self.options.critics, actor_share)

    def _near(self, state: Tensor, count: int, radius: float) -> Tensor:
        return state + radius * (2 * torch.rand(count, *state.shape) - 1)

    def q_roughness(self, batch: Batch, values: Tensor) -> Tensor:
        count, rows = self.options.samples, torch.arange(len(batch.state))
        near = self._near(batch.state, count, self.options.epsilon)
        with torch.no_grad():
            there = self.critics(near.flatten(0, 1), batch.action.repeat(count, 1)).unflatten(1, (count, -1))
            worst = (there - values[:, None]).square().mean(dim=0).argmax(dim=0)
        change = self.critics(near[worst, rows], batch.action) - values
        return (torch.where(change > 0, RISE_WEIGHT, 1 - RISE_WEIGHT) * change.square()).mean()

    def optimism(self, state: Tensor, step: int) -> Tensor:
        """How far the values of the policy's actions near `state` are above their lowered selves."""
        with torch.no_grad():
            near = self._near(state, 1, 2 * self.options.epsilon)[0]
            action = self.actor.sample(near)[0]
        values = self.critics(near, action)
        pessimism = self.options.pessimism * (1 - (1 - LAST_PESSIMISM) * step / self.steps)
        return (values - (values - pessimism * values.std(dim=0)).detach()).square().mean()

    def policy_roughness(self, state: Tensor) -> Tensor:
        mean, log_std = self.actor.gaussian(state)

        def divergence(near: Tensor) -> Tensor:
            """The mean of the two KLs."""
            other, other_log = (x.view(*near.shape[:-1], -1) for x in self.actor.gaussian(near.flatten(0, -2)))
            ours, theirs, gap = (2 * log_std).exp(), (2 * other_log).exp(), (mean - other).square()
            return ((ours + gap) / theirs + (theirs + gap) / ours - 2).sum(dim=-1) / 4

        near = self._near(state, self.options.samples, self.options.epsilon)
        with torch.no_grad():
            worst = divergence(near).argmax(dim=0)
        return divergence(near[worst, torch.arange(len(state))]).mean()

    def critic_loss(self, batch: Batch, values: Tensor, step: int) -> Tensor:
        smoothing = self.options.q_smoothing and self.options.q_smoothing * self.q_roughness(batch, values)
        lowering = self.options.ood_weight * self.optimism(batch.state, step)
        return super().critic_loss(batch, values, step) + smoothing + lowering

    def actor_loss(self, batch: Batch, step: int) -> Tensor:
        if step < self.options.cloning_steps:
            return self.cloning_loss(batch)
        smoothing = self.options.policy_smoothing * self.policy_roughness(batch.state)
        return super().actor_loss(batch, step) + smoothing + self.options.cloning_weight * self.cloning_loss(batch)

    def stages(self) -> list[Stage]:
        if self.options.cloning_steps >= self.steps:
            raise InputError(
                f"in these {self.options.cloning_steps:,} updates the policy only clones, and that is all of them; "
                f"lower it, as in --set options.cloning_steps={self.steps // 10}",
                "options",
                "cloning_steps",
            )
        return super().stages()
