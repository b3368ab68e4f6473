"""Robust Sarsa (Zhang et al., 2020): learn a fixed policy's Q, held smooth in the action, for an attack to descend.

Departures: the targets are λ-returns under the policy with noise on its actions, and the worst nearby action is found
by one signed gradient step, not by a convex relaxation. The paper keeps the best of a search over its two settings.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field

from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.runner import Runner
from robustrl_ros.training.online.attacker_role import AttackerRole
from robustrl_ros.training.online.critic import Critic, RewardScale
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.methods.base import Algorithm


class _ObserverRole(AttackerRole):
    """Actions are as `Victim.actions` has them: less their center, and over their scale."""

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        plan = runner.plan
        self.knowledge = Knowledge(plan.source, plan.interface, "observation", (), 1)
        if self.knowledge.choices:
            raise InputError("Robust Sarsa needs continuous actions, and this task's are discrete", "method")
        low, high, center, scale = self.knowledge.limits
        self.bounds = (low - center) / scale, (high - center) / scale

    def observe(self, loop: Loop) -> Inputs:
        intended = self.knowledge.scaled_actions(self.victim_actions(loop.observation, loop), len(loop.episodes))
        return super().observe(loop) | {"intended": intended.astype(np.float32)}

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        return loop.interface.from_flat_action(action.astype(float))


class RobustSarsa(Algorithm):
    """An attacker for `attack: robust_sarsa`."""

    attacks = True
    role: _ObserverRole

    class Settings(Options):
        smoothness: float = Field(0.1, ge=0)  # the penalty's weight
        radius: float = Field(0.1, gt=0)  # within which Q is held smooth, in the action's scale
        noise: float = Field(0.2, gt=0)  # the deviation of the exploration, likewise
        gamma: float = Field(0.99, gt=0, le=1)
        trace: float = Field(0.8, ge=0, le=1)

    def build(self) -> None:
        if self.recipe.hyperparameters:
            raise InputError("robust_sarsa has `options` alone", "hyperparameters")
        self.role = _ObserverRole(self.setup.runner)
        self.critic = Critic(self.role.width + self.role.knowledge.outputs)
        self.scaled, self.error = RewardScale(self.options.gamma), 0.0

    @property
    def rollout(self) -> int:
        return self.recipe.rollout or 4096

    def act(self, inputs: Inputs) -> np.ndarray:
        noisy = inputs["intended"] + self.options.noise * torch.randn(inputs["intended"].shape).numpy()
        return np.clip(noisy, *self.role.bounds).astype(np.float32)

    def roughness(self, x: torch.Tensor) -> torch.Tensor:
        network, start = self.critic.network, x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(network(start).sum(), start)
        slope[:, : self.role.width] = 0
        return (network(x + self.options.radius * slope.sign()) - network(x)).square().mean()

    def learn(self, experience: Experience) -> None:
        options, taken = self.options, np.concatenate([experience["observation"], experience["action"]], axis=1)
        following = self.critic(np.concatenate([experience["next_observation"], experience["next_intended"]], axis=1))
        values, rewards = self.critic(taken), self.scaled(experience["reward"])
        errors = experience.advantages(rewards, values, following, options.gamma, options.trace)
        self.critic.fit(taken, values + errors, lambda x: options.smoothness * self.roughness(x))
        self.error = float(errors.std())

    def figures(self) -> dict[str, float]:
        return {"train/value_error": self.error}

    def diverged(self) -> bool:
        return not np.isfinite(self.error)

    def parts(self) -> dict[str, Any]:
        return {"critic": self.critic.parts(), "rewards": self.scaled.moments}

    def save(self, out: Path, about: dict[str, Any]) -> None:
        self.role.write("robust_sarsa", self.critic.network, out, about)
