"""Stable-Baselines3's PPO (Schulman et al., 2017), on the engine's transitions."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer

from robustrl_ros.training.critic import Critic, RewardScale
from robustrl_ros.training.experience import Experience
from robustrl_ros.training.learner import Learner
from robustrl_ros.training.perceptron import Perceptron

Penalty = Callable[[torch.Tensor], torch.Tensor]
"""A further loss, of a minibatch of normalised observations."""


class Ppo(Learner):
    algorithm = stable_baselines3.PPO
    ours = ("n_steps", "rollout_buffer_class", "rollout_buffer_kwargs")
    rollout = 2048
    normalize = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.policy, self.gamma, self.trace = self.model.policy, self.model.gamma, self.model.gae_lambda
        self.actor = torch.nn.Sequential(*self.policy.mlp_extractor.policy_net, self.policy.action_net)
        self.first = copy.deepcopy(self.actor).requires_grad_(False)
        self.critic = Critic(self.seat.state_width) if self.seat.privileged else None
        self.judges = "state" if self.critic else "seen"  # what `value` reads
        self.scaled = RewardScale(self.gamma)
        self.penalties: list[Penalty] = []

    def adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {"n_steps": settings["batch_size"]} | ({"vf_coef": 0.0} if self.seat.privileged else {})

    def act(self, seen: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            output = self.actor(self.tensor(seen))
            if isinstance(self.seat.action_space, spaces.Discrete):
                return np.asarray(torch.multinomial(output.softmax(dim=1), 1)[:, 0])
            return np.asarray(output + self.policy.log_std.exp() * torch.randn_like(output))

    def value(self, x: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.critic(x) if self.critic else self.policy.predict_values(self.tensor(x))[:, 0].numpy()

    def assess(
        self, experience: Experience, rewards: np.ndarray, reads: str = "", following: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The advantages and the values. `following` takes the place of the next states' values."""
        values = self.value(experience[reads := reads or self.judges])
        following = self.value(experience[f"next_{reads}"]) if following is None else following
        return experience.advantages(self.scaled(rewards), values, following, self.gamma, self.trace), values

    def learn(self, experience: Experience) -> None:
        advantages, values = self.assess(experience, experience["reward"])
        self.improve(experience, advantages, values, advantages + values)

    def oppose(self, experience: Experience, reads: str, action: str) -> None:
        """Learn to lower the reward, as the player who saw `reads` and chose `action`."""
        advantages, values = self.assess(experience, -experience["reward"], reads)
        self.improve(experience, advantages, values, advantages + values, reads, action)

    def improve(
        self, experience: Experience, advantages: np.ndarray, values: np.ndarray, returns: np.ndarray,
        reads: str = "seen", action: str = "action",
    ) -> None:  # fmt: skip
        warming = self.steps < self.recipe.warm_up
        if self.critic:
            self.critic.fit(experience["state"], returns)
        if not (warming and self.critic):
            self._fill(self.tensor(experience[reads]), experience[action], advantages, values, returns)
            for parameter in [*self.actor.parameters(), *self.policy.parameters(recurse=False)]:
                parameter.requires_grad_(not warming)
            self._train()
        self.take_in(experience[reads])

    def _fill(self, seen: torch.Tensor, actions: np.ndarray, *columns: np.ndarray) -> None:
        """Whole minibatches only: a last one of a few rows would get a full step on advantages scaled up to 1."""
        size = min(self.model.batch_size, len(seen))
        count = len(seen) // size * size
        with torch.no_grad():
            log_probs = self.policy.evaluate_actions(seen, torch.from_numpy(actions))[1].numpy()
        buffer = RolloutBuffer(count, self.policy.observation_space, self.seat.action_space, "cpu")
        names = ("observations", "actions", "log_probs", "advantages", "values", "returns")
        for name, x in zip(names, (seen.numpy(), actions, log_probs, *columns), strict=True):
            setattr(buffer, name, x[:count].astype(np.float32))
        buffer.full = buffer.generator_ready = True
        self.model.rollout_buffer = buffer

    def _train(self) -> None:
        """PPO has no hook for a further loss, but it subtracts the entropy. So the penalties go in as that."""
        evaluate, weight = self.policy.evaluate_actions, self.model.ent_coef

        def penalised(seen: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
            values, log_probs, entropy = evaluate(seen, actions)
            return values, log_probs, weight * entropy - sum(penalty(seen) for penalty in self.penalties)

        if self.penalties:
            self.policy.evaluate_actions, self.model.ent_coef = penalised, 1.0
        self.model.train()
        if self.penalties:
            del self.policy.evaluate_actions
            self.model.ent_coef = weight

    def divergence(self, reference: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
        """The mean KL between the distributions of two outputs of the actor."""
        if isinstance(self.seat.action_space, spaces.Discrete):
            ours, theirs = reference.log_softmax(dim=1), output.log_softmax(dim=1)
            return (ours.exp() * (ours - theirs)).sum(dim=1).mean()
        return ((reference - output) / self.policy.log_std.detach().exp()).square().sum(dim=1).mean() / 2

    def _linear(self) -> torch.nn.ModuleList:
        return torch.nn.ModuleList(layer for layer in self.actor if isinstance(layer, torch.nn.Linear))

    def adopt(self, network: Perceptron) -> None:
        self._linear().load_state_dict(network.layers.state_dict())
        self.first.load_state_dict(self.actor.state_dict())
        self.freeze_statistics(network.mean.numpy(), network.spread.numpy(), np.inf)

    def perceptron(self) -> Perceptron:
        layers = self._linear()
        network = Perceptron([layers[0].in_features, *(layer.out_features for layer in layers)])
        network.layers.load_state_dict(layers.state_dict())
        if self.statistics:
            network.standardise_by(self.statistics.obs_rms.mean, np.asarray(self.spread))
        return network

    def parts(self) -> dict[str, Any]:
        own = {"optimiser": self.policy.optimizer, "first": self.first, "rewards": self.scaled.moments}
        return super().parts() | own | ({"critic": self.critic.parts()} if self.critic else {})
