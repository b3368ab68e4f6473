"""The actors and critics that offline methods share. States are standardised, and actions run from −1 to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from robustrl_ros.training.mlp import Mlp
from robustrl_ros.training.onnx_graph import OnnxGraph

LOG_STD_RANGE = (-5.0, 2.0)
_LOG_ROOT_TAU = math.log(2 * math.pi) / 2


def log_density(x: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Of a Gaussian whose last axis is independent."""
    return -(((x - mean) * (-log_std).exp()).square() / 2 + log_std + _LOG_ROOT_TAU).sum(dim=-1)


class Critics(nn.Module):
    def __init__(self, states: int, actions: int, hidden: Sequence[int], count: int = 2) -> None:
        super().__init__()
        self.network = Mlp([states + actions, *hidden, 1], count)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """(count, rows)"""
        return self.network(torch.cat([state, action], dim=-1)).squeeze(2)

    def first(self, state: Tensor, action: Tensor) -> Tensor:
        return self.network.first_member(torch.cat([state, action], dim=1)).squeeze(1)


class Actor(nn.Module):
    """Deterministic. A subclass's `forward` is what is deployed of it."""

    def __init__(self, states: int, actions: int, hidden: Sequence[int], heads: int = 1) -> None:
        super().__init__()
        self.actions, self.network = actions, Mlp([states, *hidden, heads * actions])

    def forward(self, state: Tensor) -> Tensor:
        return self.network(state)[:, : self.actions].tanh()

    def export(self, graph: OnnxGraph, state: str) -> str:
        return graph("Tanh", self.network.export(graph, state, self.actions))


class GaussianActor(Actor):
    """With a deviation that is the same in every state."""

    def __init__(self, states: int, actions: int, hidden: Sequence[int]) -> None:
        super().__init__(states, actions, hidden)
        self.log_std = nn.Parameter(torch.zeros(actions))

    def log_prob(self, state: Tensor, action: Tensor) -> Tensor:
        return log_density(action, self(state), self.log_std.clamp(*LOG_STD_RANGE))

    def sample(self, state: Tensor) -> Tensor:
        mean = self(state)
        return mean + self.log_std.clamp(*LOG_STD_RANGE).exp() * torch.randn_like(mean)


class SquashedActor(Actor):
    """The tanh of a Gaussian, as in SAC."""

    def __init__(self, states: int, actions: int, hidden: Sequence[int]) -> None:
        super().__init__(states, actions, hidden, heads=2)

    def gaussian(self, state: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self.network(state).chunk(2, dim=1)
        return mean, log_std.clamp(*LOG_STD_RANGE)

    def sample(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """An action, and the log of its density."""
        mean, log_std = self.gaussian(state)
        noise = torch.randn_like(mean)
        x = torch.addcmul(mean, log_std.exp(), noise)
        log_slope = 2 * (math.log(2) - x - nn.functional.softplus(-2 * x))
        return x.tanh(), -(noise.square() / 2 + _LOG_ROOT_TAU + log_std + log_slope).sum(dim=1)
