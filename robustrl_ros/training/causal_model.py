"""The structural causal model of RSC (Ding et al., 2023): which inputs each next state and the reward depend on."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from robustrl_ros.training.mlp import Mlp, Optimiser

EMBEDDING, FEATURES, HIDDEN = 10, 32, 32
FIRST_LOGIT = 3.0  # every edge starts out likely


class CausalModel(nn.Module):
    """Each input is encoded alone. Each output is decoded from the sum of its parents, under a learned graph."""

    def __init__(self, inputs: int, outputs: int, rate: float) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.full((outputs, inputs), FIRST_LOGIT))
        self.input_codes, self.output_codes = (nn.Parameter(torch.randn(n, EMBEDDING)) for n in (inputs, outputs))
        self.encoder, self.decoder = Mlp([1 + EMBEDDING, HIDDEN, FEATURES]), Mlp([FEATURES + EMBEDDING, HIDDEN, 1])
        networks = [x for x in self.parameters() if x is not self.logits]
        self.optimiser = Optimiser((networks, rate), ([self.logits], 10 * rate))  # a logit has far to go

    @property
    def edges(self) -> Tensor:
        """The probability of each, (outputs, inputs)."""
        return self.logits.sigmoid()

    def forward(self, x: Tensor, graph: Tensor | None = None) -> Tensor:
        """By default, under the likeliest graph."""
        rows, graph = len(x), (self.logits > 0).float() if graph is None else graph

        def coded(values: Tensor, codes: Tensor) -> Tensor:
            return torch.cat([values, codes[:, None].expand(-1, rows, -1)], dim=2).flatten(0, 1)

        features = self.encoder(coded(x.T[:, :, None], self.input_codes)).view(x.shape[1], -1)
        return self.decoder(coded((graph @ features).view(-1, rows, FEATURES), self.output_codes)).view(-1, rows).T

    def fit(self, x: Tensor, y: Tensor, sparsity: Tensor) -> Tensor:
        """One step on the squared error plus `sparsity`, with a graph drawn by the straight-through Gumbel trick."""
        soft = (self.logits + torch.rand_like(self.logits).logit(1e-6)).sigmoid()
        graph = soft + (soft.round() - soft).detach()
        return self.optimiser.minimise((self(x, graph) - y).square().mean() + sparsity)
