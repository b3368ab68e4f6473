"""Stable-Baselines3's SAC (Haarnoja et al., 2018), on the engine's transitions."""

from __future__ import annotations

from typing import Any

import numpy as np
import stable_baselines3
import torch

from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.learner import Learner


class Sac(Learner):
    algorithm = stable_baselines3.SAC
    ours = (
        "train_freq", "n_steps", "action_noise", "optimize_memory_usage", "replay_buffer_class", "replay_buffer_kwargs",
    )  # fmt: skip
    rollout = 64
    normalize = False

    def adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        stated = any(key.lower() == "gradient_steps" for key in self.recipe.hyperparameters)
        size = min(settings["buffer_size"], self.recipe.steps + self.recipe.batch + 1)
        return settings | {"buffer_size": size} | ({} if stated else {"gradient_steps": -1})

    def act(self, observations: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            squashed = self.model.actor(self.tensor(observations))
        if self.steps < self.model.learning_starts and not self.recipe.start:
            squashed = 2 * torch.rand_like(squashed) - 1
        return np.asarray(self.model.policy.unscale_action(squashed.numpy()))

    def learn(self, experience: Experience) -> None:
        model, actions = self.model, self.model.policy.scale_action(experience["action"])
        columns = (
            experience["observation"],
            experience["next_observation"],
            actions,
            experience["reward"],
            experience["terminated"],
        )
        for transition in zip(*columns, strict=True):
            model.replay_buffer.add(*transition, [{}])
        self.count_steps(experience["observation"])
        if self.steps >= model.learning_starts:
            model.train(len(experience) if model.gradient_steps < 0 else model.gradient_steps, model.batch_size)

    def resume(self, steps: int) -> None:
        super().resume(steps)
        buffer = self.model.replay_buffer
        buffer.full, buffer.pos = steps >= buffer.buffer_size, steps % buffer.buffer_size

    def parts(self) -> dict[str, Any]:
        model, stored = self.model, ("observations", "next_observations", "actions", "rewards", "dones")
        own = {"actor": model.actor.optimizer, "critic": model.critic.optimizer}
        if model.ent_coef_optimizer:
            own |= {"temperature": model.log_ent_coef, "its optimiser": model.ent_coef_optimizer}
        return super().parts() | own | {name: getattr(model.replay_buffer, name) for name in stored}
