"""Alternating training with learned adversaries (Zhang et al., 2021): an adversary learns to perturb the observations.

The paper's policy has an LSTM, which is the option `lstm`. Departures: both players learn from every rollout in place
of taking turns, so that the policy gets as many steps and updates as its base learner. On a card, each frame of a
history is perturbed apart.

`atla_sa` adds the regulariser of SA-PPO (Zhang et al., 2020): no observation within ε may move the action's
distribution far. The furthest is found by signed gradient steps from a random start, not by Langevin steps.
"""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field

from robustrl_ros.engine.loop import Loop
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.methods.standard import PlainPpo


class Atla(PlainPpo):
    """PPO against a learned attack on its sensors."""

    class Settings(PlainPpo.Settings):
        epsilon: float = Field(0.075, gt=0)  # L∞, on the policy's normalised input
        ramp: float = Field(0.5, ge=0, le=1)  # the share of training over which it rises from 0

    def build(self) -> None:
        super().build()
        self.adversary = self.add_adversary(int(self.role.sensed.sum()))

    @property
    def epsilon(self) -> float:
        rising = self.options.ramp * self.recipe.steps
        return float(self.options.epsilon * (min(self.learner.steps / rising, 1) if rising else 1))

    def observe(self, loop: Loop) -> Inputs:
        inputs = super().observe(loop)
        action, change = self.adversary.act(inputs["state"]), np.zeros_like(inputs["observation"])
        change[:, self.role.sensed] = self.epsilon * np.clip(action, -1, 1)
        perturbed = (inputs["observation"] + change * self.learner.spread).astype(np.float32)
        return inputs | {"observation": perturbed, "adversary_action": action}


class AtlaSa(Atla):
    """ATLA, with a penalty on the policy's sensitivity."""

    class Settings(Atla.Settings):
        kappa: float = Field(0.1, gt=0)  # the penalty's weight
        inner_steps: int = Field(1, ge=1, le=100)

    def build(self) -> None:
        super().build()
        self.learner.penalise(lambda observations: self.options.kappa * self.sensitivity(observations, self.epsilon))

    def sensitivity(self, observations: torch.Tensor, epsilon: float) -> torch.Tensor:
        learner, bound = self.learner, epsilon * torch.from_numpy(self.role.sensed).float()
        output, delta = learner.actor(observations), bound * (2 * torch.rand_like(observations) - 1)
        for _ in range(self.options.inner_steps):
            delta.requires_grad_()
            (slope,) = torch.autograd.grad(
                learner.divergence(output.detach(), learner.actor(observations + delta)), delta
            )
            delta = (delta.detach() + 2 * bound / self.options.inner_steps * slope.sign()).clamp(-bound, bound)
        return learner.divergence(output, learner.actor(observations + delta))
