"""The network of the generative models: a residual MLP that also reads a noise level or a time."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from robustrl_ros.training.mlp import Mlp, Optimiser

FREQUENCIES = 8


class Denoiser(nn.Module):
    """With `members`, as an `Mlp` is."""

    def __init__(self, inputs: int, outputs: int, width: int, depth: int, members: int = 0) -> None:
        super().__init__()
        self.first, self.last = Mlp([inputs + 2 * FREQUENCIES, width], members), Mlp([width, outputs], members)
        self.blocks = nn.ModuleList(Mlp([width, width], members) for _ in range(depth))
        self.optimiser, self._rate = Optimiser((self.parameters(), 0.0)), min(0.5 / width, 2e-3)
        self._frequencies = torch.logspace(0, 1.5, FREQUENCIES)

    def forward(self, x: Tensor, level: Tensor) -> Tensor:
        """`level` is (..., 1), and of the order of 1."""
        angles = level * self._frequencies
        x = self.first(torch.cat([x, angles.sin(), angles.cos()], dim=-1))
        for block in self.blocks:
            x = x + block(functional.silu(x))
        return self.last(functional.silu(x))

    def fit(self, loss: Tensor, progress: float) -> Tensor:
        """One step, at a rate that falls as a cosine while `progress` goes from 0 to 1."""
        self.optimiser.set_rate(self._rate * (1 + math.cos(math.pi * progress)) / 2)
        return self.optimiser.minimise(loss)
