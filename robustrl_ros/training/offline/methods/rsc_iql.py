"""RSC-IQL (RobustRLlib's, after Ding et al., 2023): a causal model shows which elements of the state matter least,
and IQL sometimes gets those from another row.

Departure: the model predicts the change in state, and learns for fewer steps at a higher rate.
"""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.training.causal_model import CausalModel
from robustrl_ros.training.offline.methods.base import Figures, Stage
from robustrl_ros.training.offline.methods.iql import Iql
from robustrl_ros.training.offline.transitions import Batch, moments

MODEL_RATE = 1e-3


class RscIql(Iql):
    """IQL on data whose spurious correlations are broken."""

    class Settings(Iql.Settings):
        model_steps: int = Field(10_000, ge=1)
        sparsity: float = Field(0.5, ge=0)  # the weight of the mean probability of an edge
        every: int = Field(50, ge=1)  # updates between those with swaps
        share: float = Field(0.25, gt=0, le=1)  # of the rows, in those
        threshold: float = Field(0.7, gt=0, le=1)  # the importance below which an element may be swapped
        chance: float = Field(0.3, gt=0, le=1)  # of a swap, for an element of no importance

    def build(self) -> None:
        super().build()
        self.model = CausalModel(self.data.states + self.data.actions, self.data.states + 1, MODEL_RATE)
        self._mean, self._spread = moments(self.data.spaced().outcome)

    def stages(self) -> list[Stage]:
        return [Stage("fitting the causal model", self.options.model_steps, self.fit_model), *super().stages()]

    def fit_model(self, step: int) -> Figures:
        batch, sparsity = self.data.sample(self.batch_size), self.options.sparsity * self.model.edges.mean()
        inputs = torch.cat([batch.state, batch.action], dim=1)
        return {"model": self.model.fit(inputs, (batch.outcome - self._mean) / self._spread, sparsity)}

    def importance(self) -> Tensor:
        """Of each element of the state: its edges, over those of the element that has most."""
        edges = self.model.edges.detach()[:, : self.data.states].sum(dim=0)
        return edges / edges.max()

    def sample(self, step: int) -> Batch:
        batch, options = super().sample(step), self.options
        if step % options.every:
            return batch
        importance, rows = self.importance(), len(batch.state)
        chances = options.chance * (1 - importance) * (importance < options.threshold)
        swapped = (torch.rand(rows, 1) < options.share) & (torch.rand_like(batch.state) < chances)
        return batch._replace(state=torch.where(swapped, batch.state[torch.randperm(rows)], batch.state))
