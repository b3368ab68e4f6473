"""ATLA with the state-adversarial regulariser of SA-PPO (Zhang et al., 2020 and 2021): no observation within ε may move
the action's distribution far.

Departure, beyond ATLA's: the furthest is found by signed gradient steps from a random start, not by Langevin steps.
"""

from __future__ import annotations

import torch
from pydantic import Field

from robustrl_ros.training.methods.atla import Atla
from robustrl_ros.training.methods.base import METHODS


@METHODS.register("atla_sa")
class AtlaSa(Atla):
    """ATLA, with a penalty on the policy's sensitivity."""

    class Settings(Atla.Settings):
        kappa: float = Field(0.1, gt=0)  # the penalty's weight
        inner_steps: int = Field(1, ge=1, le=100)

    def build(self) -> None:
        super().build()
        self.learner.penalties.append(lambda seen: self.options.kappa * self.sensitivity(seen, self.epsilon))

    def sensitivity(self, seen: torch.Tensor, epsilon: float) -> torch.Tensor:
        learner, bound = self.learner, epsilon * torch.from_numpy(self.seat.sensed).float()
        output, delta = learner.actor(seen), bound * (2 * torch.rand_like(seen) - 1)
        for _ in range(self.options.inner_steps):
            delta.requires_grad_()
            (slope,) = torch.autograd.grad(learner.divergence(output.detach(), learner.actor(seen + delta)), delta)
            delta = (delta.detach() + 2 * bound / self.options.inner_steps * slope.sign()).clamp(-bound, bound)
        return learner.divergence(output, learner.actor(seen + delta))
