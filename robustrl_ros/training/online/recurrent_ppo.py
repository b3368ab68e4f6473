"""PPO with an LSTM policy, which learns from pieces of episodes, each from the memory that it was begun with.

Stable-Baselines3 has no such policy, so its model here only holds the hyperparameters, the deviation and the
statistics. The critic has no memory, and reads the true state.
"""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from stable_baselines3.common.distributions import DiagGaussianDistribution
from torch import Tensor, nn

from robustrl_ros.core.errors import InputError
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.learner import Spaces
from robustrl_ros.training.online.ppo import Ppo
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.onnx_graph import OnnxGraph

SEQUENCE = 16  # steps that a gradient goes back through


class LstmActor(nn.Module):
    """An embedding feeds the LSTM, and the output reads both, so that a fresh one learns as fast as a perceptron."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.embedding, self.lstm, self.head = (
            nn.Linear(inputs, width),
            nn.LSTM(width, width),
            nn.Linear(2 * width, outputs),
        )
        for layer, gain in ((self.embedding, 2**0.5), (self.head, 0.01)):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
        self.memory = self.next_memory = torch.zeros(0, 2 * width)  # h and c, before the first step and after the last

    def forward(self, x: Tensor) -> Tensor:
        """`x` is (steps × sequences, inputs), a step at a time, and `memory` says how many sequences there are."""
        embedded = self.embedding(x).tanh()
        start = tuple(part.contiguous() for part in self.memory[None].chunk(2, dim=2))
        remembered, end = self.lstm(embedded.view(-1, len(self.memory), embedded.shape[1]), start)
        self.next_memory = torch.cat(end, dim=2)[0].detach()
        return self.head(torch.cat([embedded, remembered.flatten(0, 1)], dim=1))

    def export(self, graph: OnnxGraph, x: str) -> tuple[str, dict[str, tuple[str, int]]]:
        lstm, width, embedded = self.lstm, self.lstm.hidden_size, graph("Tanh", graph.linear(x, self.embedding))
        weights = torch.cat([lstm.weight_ih_l0, lstm.weight_hh_l0], dim=1).chunk(4)
        biases, both = (lstm.bias_ih_l0 + lstm.bias_hh_l0).chunk(4), graph("Concat", embedded, "h_in", axis=1)
        enter, forget, candidate, leave = (
            graph(kind, graph("Gemm", both, weight, bias, transB=1))
            for kind, weight, bias in zip(("Sigmoid", "Sigmoid", "Tanh", "Sigmoid"), weights, biases, strict=True)
        )
        c = graph("Add", graph("Mul", forget, "c_in"), graph("Mul", enter, candidate))
        h = graph("Mul", leave, graph("Tanh", c))
        return graph.linear(graph("Concat", embedded, h, axis=1), self.head), {"h": (h, width), "c": (c, width)}


class RecurrentPpo(Ppo):
    actor: LstmActor

    def __init__(self, recipe: OnlineRecipe, spaces: Spaces, seed: int, width: int) -> None:
        if isinstance(spaces.action_space, Discrete):
            raise InputError("a recurrent policy needs continuous actions", "options", "lstm")
        if recipe.start:
            raise InputError("a recurrent policy starts from fresh weights", "from")
        given = {key.lower(): x for key, x in recipe.hyperparameters.items()}
        for key in {"vf_coef", "clip_range_vf"} & given.keys():
            raise InputError(
                "a recurrent policy's critic learns apart, and has no such setting", "hyperparameters", key
            )
        for key in given.get("policy_kwargs", {}).keys() - {"log_std_init"}:
            raise InputError("a recurrent policy has its shape from `lstm`", "hyperparameters", "policy_kwargs", key)
        super().__init__(recipe, dataclasses.replace(spaces, hidden=[], privileged=spaces.state_width), seed)
        self.actor = LstmActor(spaces.observation_space.shape[0], width, int(np.prod(spaces.action_space.shape or ())))
        self._learnt = [*self.actor.parameters(), self.policy.log_std]
        self.policy.add_module("recurrent_actor", self.actor)  # so that checkpoints and checks of the policy cover it
        self.policy.optimizer = torch.optim.Adam(self._learnt, eps=1e-5, fused=True)

    def remembered(self, rows: int, first: bool) -> Inputs:
        memory = self.actor.next_memory.numpy()
        return {"memory": np.zeros((rows, memory.shape[1]), np.float32) if first else memory}

    def act(self, observations: np.ndarray, memory: np.ndarray | None = None) -> np.ndarray:
        self.actor.memory = torch.from_numpy(memory)
        return np.asarray(super().act(observations))

    def improve(self, experience: Experience, advantages: np.ndarray, values: np.ndarray, returns: np.ndarray) -> None:
        assert self.critic
        self.critic.fit(experience["state"], returns)
        if self.steps >= self.recipe.warm_up:
            self._descend(experience, torch.from_numpy(advantages).float())
        self.count_steps(experience[self.reads])

    def _descend(self, experience: Experience, advantages: Tensor) -> None:
        model, (rows, real) = self.model, map(torch.from_numpy, experience.sequences(SEQUENCE))
        observations, actions = self.tensor(experience[self.reads]), torch.from_numpy(experience[self.chooses])
        memories = torch.from_numpy(experience["memory"])
        self.policy.optimizer.param_groups[0]["lr"] = model.lr_schedule(1.0)

        def distribution(own: Tensor) -> Any:
            self.actor.memory = memories[own[:, 0]]
            mean = self.actor(observations[own.T.flatten()])
            return DiagGaussianDistribution(mean.shape[1]).proba_distribution(mean, self.policy.log_std)

        with torch.no_grad():
            before = distribution(rows).log_prob(actions[rows.T.flatten()]).view(SEQUENCE, -1)
        size, clip = min(max(model.batch_size // SEQUENCE, 1), len(rows)), model.clip_range(1.0)
        for _ in range(model.n_epochs):
            for picked in torch.randperm(len(rows))[: len(rows) // size * size].view(-1, size):
                flat, counted, now = rows[picked].T.flatten(), real[picked].T.flatten(), distribution(rows[picked])
                change, gain = (
                    (now.log_prob(actions[flat]) - before[:, picked].flatten())[counted],
                    advantages[flat][counted],
                )
                if model.target_kl and (change.expm1() - change).mean() > 1.5 * model.target_kl:
                    return
                if model.normalize_advantage and len(gain) > 1:
                    gain = (gain - gain.mean()) / (gain.std() + 1e-8)
                loss = -torch.minimum(gain * change.exp(), gain * change.exp().clamp(1 - clip, 1 + clip)).mean()
                penalty = sum(each(observations[flat]) for each in self.policy.penalties)
                self.policy.optimizer.zero_grad()
                (loss + penalty - model.ent_coef * self.policy.entropy_weight * now.entropy().mean()).backward()
                nn.utils.clip_grad_norm_(self._learnt, model.max_grad_norm, foreach=True)
                self.policy.optimizer.step()
                model.logger.record("train/loss", loss.item())

    def export(self, path: Path) -> None:
        graph, inputs = OnnxGraph(), self.actor.embedding.in_features
        mean = self.statistics.obs_rms.mean if self.statistics else np.zeros(inputs)
        action, memory = self.actor.export(graph, graph.standardised(mean, self.spread))
        graph.write(path, inputs, action, self.actor.head.out_features, memory)
