"""The robust state-confounded MDP (Ding et al., 2023): SAC, some of whose transitions get one element of their state
from another transition. A causal model gives the next state and the reward that would follow.

As in RobustRLlib, the element is one that the reward does not depend on, where there is any. Departures: the model
predicts the change in state, and takes `model_steps` after each rollout, not one for each update.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from pydantic import Field
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from robustrl_ros.core.options import Options
from robustrl_ros.training.causal_model import CausalModel
from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.methods.standard import PlainSac

MODEL_RATE, MODEL_BATCH, CANDIDATES = 1e-3, 256, 128
SPARSITY_POWER = 0.1


class Rsc(PlainSac):
    """SAC on transitions whose spurious correlations are broken."""

    class Settings(Options):
        share: float = Field(0.25, gt=0, le=1)  # of each batch
        start: float = Field(0.1, ge=0, lt=1)  # the share of training before which only the model learns this
        sparsity: float = Field(0.01, ge=0)
        model_steps: int = Field(4, ge=1)  # after each rollout

    def build(self) -> None:
        super().build()
        self.learner, self.states = self.learners[0], self.role.spaces.state_width
        inputs = self.states + self.learner.model.action_space.shape[0]
        self.model = CausalModel(inputs, self.states + 1, MODEL_RATE)
        self.moments = {"inputs": RunningMeanStd(shape=(inputs,)), "outcomes": RunningMeanStd(shape=(self.states + 1,))}
        buffer = self.learner.model.replay_buffer
        self._plain, buffer.sample = buffer.sample, self.sample  # SAC has no other hook on its batches

    def _drawn(self, count: int) -> ReplayBufferSamples:
        return self._plain(count, self.learner.statistics)

    def _moments(self, name: str) -> tuple[Tensor, Tensor]:
        own = self.moments[name]
        return torch.from_numpy(own.mean).float(), torch.from_numpy(np.sqrt(own.var) + 1e-3).float()

    def _standardised(self, name: str, x: Tensor) -> Tensor:
        mean, spread = self._moments(name)
        return (x - mean) / spread

    def learn(self, experience: Experience) -> None:
        super().learn(experience)
        for _ in range(self.options.model_steps):
            drawn = self._drawn(MODEL_BATCH)
            pairs = {
                "inputs": torch.cat([drawn.observations, drawn.actions], dim=1).float(),
                "outcomes": torch.cat([drawn.next_observations - drawn.observations, drawn.rewards], dim=1).float(),
            }
            for name, x in pairs.items():
                self.moments[name].update(x.double().numpy())
            sparsity = (
                self.options.sparsity
                * (SPARSITY_POWER * torch.nn.functional.logsigmoid(self.model.logits)).exp().mean()
            )
            inputs, outcomes = (self._standardised(name, x) for name, x in pairs.items())
            self.model.fit(inputs, outcomes, sparsity)

    def swapped(self, states: Tensor) -> Tensor:
        """Each takes an element from the candidate that is furthest from it there, and nearest in all the rest."""
        free = torch.nonzero(self.model.logits[-1, : self.states] <= 0)[:, 0]
        free = free if len(free) else torch.arange(self.states)
        rows, columns = torch.arange(len(states)), free[torch.randint(len(free), (len(states),))]
        others = self._drawn(CANDIDATES).observations.float()
        gaps = ((states[:, None] - others) / self._moments("inputs")[1][: self.states]).square()
        there = gaps[rows, :, columns]
        donors = (there / (gaps.sum(dim=2) - there + 1)).argmax(dim=1)  # without the 1, the nearest would always win
        return states.index_put((rows, columns), others[donors, columns])

    @torch.no_grad()
    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        batch, count = self._drawn(batch_size), round(self.options.share * batch_size)
        if count and self.learner.steps >= self.options.start * self.recipe.steps:
            states = self.swapped(batch.observations[:count].float())
            inputs = self._standardised("inputs", torch.cat([states, batch.actions[:count]], dim=1))
            mean, spread = self._moments("outcomes")
            outcome = mean + spread * self.model(inputs)
            batch.observations[:count], batch.next_observations[:count] = states, states + outcome[:, :-1]
            batch.rewards[:count] = outcome[:, -1:]
        return batch

    def diverged(self) -> bool:
        return super().diverged() or not all(x.isfinite().all() for x in self.model.parameters())

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"causal model": self.model, "moments": self.moments}
