"""Stable-Baselines3's PPO (Schulman et al., 2017), on the engine's transitions."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from robustrl_ros.training.online.critic import Critic, RewardScale
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.learner import Learner
from robustrl_ros.training.perceptron import Perceptron

Penalty = Callable[[torch.Tensor], torch.Tensor]
"""A further loss, of a minibatch of normalised observations."""


class PenalisedPolicy(ActorCriticPolicy):
    """PPO has no hook for a further loss, but it subtracts the entropy. So the penalties go in as a part of that."""

    penalties: Sequence[Penalty] = ()
    entropy_weight = 1.0  # with penalties, the model's own is 1

    def evaluate_actions(self, obs: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
        values, log_probs, entropy = super().evaluate_actions(obs, actions)
        return values, log_probs, self.entropy_weight * entropy - sum(penalty(obs) for penalty in self.penalties)


class SampleBuffer(RolloutBuffer):
    """Takes a rollout whole, with its advantages, since the engine's batches shrink as their episodes end."""

    def load(self, samples: RolloutBufferSamples) -> None:
        self.samples, self.values, self.returns = samples, samples.old_values.numpy(), samples.returns.numpy()

    def get(self, batch_size: int) -> Iterator[RolloutBufferSamples]:
        """Whole minibatches only: a last one of a few rows would get a full step on advantages scaled up to 1."""
        size = min(batch_size, len(self.values))
        for rows in np.random.permutation(len(self.values) // size * size).reshape(-1, size):
            yield RolloutBufferSamples(*(column[rows] for column in self.samples))


class Ppo(Learner):
    algorithm, policy_class = stable_baselines3.PPO, PenalisedPolicy
    ours = ("n_steps", "rollout_buffer_class", "rollout_buffer_kwargs")
    rollout = 2048
    normalize = True

    def __init__(self, *arguments: Any, reads: str = "observation", chooses: str = "action", sign: int = 1) -> None:
        """`reads` and `chooses` are its columns of the experience. An adversary has the `sign` −1 on the reward."""
        super().__init__(*arguments)
        self.policy, self.gamma, self.gae_lambda = self.model.policy, self.model.gamma, self.model.gae_lambda
        self.actor = torch.nn.Sequential(*self.policy.mlp_extractor.policy_net, self.policy.action_net)
        self.first_actor = copy.deepcopy(self.actor).requires_grad_(False)
        self.critic = Critic(self.spaces.privileged) if self.spaces.privileged else None
        self.reads, self.chooses, self.sign = reads, chooses, sign
        self.critic_reads, self.scaled = "state" if self.critic else reads, RewardScale(self.gamma)

    def adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        settings |= {"n_steps": settings["batch_size"], "rollout_buffer_class": SampleBuffer}
        return settings | ({"vf_coef": 0.0} if self.spaces.privileged else {})

    def penalise(self, penalty: Penalty) -> None:
        self.policy.penalties = [*self.policy.penalties, penalty]
        self.policy.entropy_weight, self.model.ent_coef = self.policy.entropy_weight * self.model.ent_coef, 1.0

    def plain_model(self) -> Any:
        model = super().plain_model()
        model.policy_class, model.rollout_buffer_class = ActorCriticPolicy, RolloutBuffer
        model.ent_coef *= self.policy.entropy_weight
        return model

    def remembered(self, rows: int, first: bool) -> Inputs:
        """The `memory` that a recurrent policy brings to this step."""
        return {}

    @torch.no_grad()
    def act(self, observations: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        output = self.actor(self.tensor(observations))
        if isinstance(self.spaces.action_space, Discrete):
            return np.asarray(torch.multinomial(output.softmax(dim=1), 1)[:, 0])
        return np.asarray(output + self.policy.log_std.exp() * torch.randn_like(output))

    def export(self, path: Path) -> None:
        self.perceptron().export(path)

    def value(self, x: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.critic(x) if self.critic else self.policy.predict_values(self.tensor(x))[:, 0].numpy()

    def assess(self, experience: Experience, following: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The advantages and the values. `following` takes the place of the next states' values."""
        values, rewards = self.value(experience[self.critic_reads]), self.scaled(self.sign * experience["reward"])
        following = self.value(experience[f"next_{self.critic_reads}"]) if following is None else following
        return experience.advantages(rewards, values, following, self.gamma, self.gae_lambda), values

    def learn(self, experience: Experience) -> None:
        advantages, values = self.assess(experience)
        self.improve(experience, advantages, values, advantages + values)

    def improve(self, experience: Experience, advantages: np.ndarray, values: np.ndarray, returns: np.ndarray) -> None:
        warming = self.steps < self.recipe.warm_up
        if self.critic:
            self.critic.fit(experience["state"], returns)
        if not (warming and self.critic):
            observations, actions = self.tensor(experience[self.reads]), torch.from_numpy(experience[self.chooses])
            with torch.no_grad():
                log_probs = self.policy.get_distribution(observations).log_prob(actions)
            columns = (observations, actions, values, log_probs, advantages, returns)
            self.model.rollout_buffer.load(RolloutBufferSamples(*(torch.as_tensor(x).float() for x in columns)))
            for parameter in [*self.actor.parameters(), *self.policy.parameters(recurse=False)]:
                parameter.requires_grad_(not warming)
            self.model.train()
        self.count_steps(experience[self.reads])

    def divergence(self, reference: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
        """The mean KL between the distributions of two outputs of the actor."""
        if isinstance(self.spaces.action_space, Discrete):
            ours, theirs = reference.log_softmax(dim=1), output.log_softmax(dim=1)
            return (ours.exp() * (ours - theirs)).sum(dim=1).mean()
        return ((reference - output) / self.policy.log_std.detach().exp()).square().sum(dim=1).mean() / 2

    def _linear(self) -> torch.nn.ModuleList:
        return torch.nn.ModuleList(layer for layer in self.actor if isinstance(layer, torch.nn.Linear))

    def adopt(self, network: Perceptron) -> None:
        self._linear().load_state_dict(network.layers.state_dict())
        self.first_actor.load_state_dict(self.actor.state_dict())
        self.freeze_statistics(network.mean.numpy(), network.spread.numpy(), np.inf)

    def perceptron(self) -> Perceptron:
        layers = self._linear()
        network = Perceptron([layers[0].in_features, *(layer.out_features for layer in layers)])
        network.layers.load_state_dict(layers.state_dict())
        if self.statistics:
            network.standardise_by(self.statistics.obs_rms.mean, np.asarray(self.spread))
        return network

    def parts(self) -> dict[str, Any]:
        own = {"optimiser": self.policy.optimizer, "first": self.first_actor, "rewards": self.scaled.moments}
        return super().parts() | own | ({"critic": self.critic.parts()} if self.critic else {})
