"""Fully connected networks, alone or as an ensemble, and their optimiser."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from robustrl_ros.training.onnx_graph import OnnxGraph


class Mlp(nn.Module):
    """From (rows, inputs) to (rows, outputs). With `members`, to (members, rows, outputs), and from that shape too."""

    def __init__(
        self, widths: Sequence[int], members: int = 0, activation: Callable[[Tensor], Tensor] = torch.relu_
    ) -> None:
        super().__init__()
        self.members, self.activation, self.layers = members, activation, list[tuple[Tensor, Tensor]]()
        for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes = [(members, rows, outputs)[not members :] for rows in (inputs, 1)]
            weight, bias = (nn.Parameter((2 * torch.rand(shape) - 1) / inputs**0.5) for shape in shapes)
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self.layers.append((weight, bias))

    def forward(self, x: Tensor) -> Tensor:
        product = torch.baddbmm if self.members else torch.addmm
        if self.members and x.ndim == 2:
            x = x.expand(self.members, *x.shape)
        for index, (weight, bias) in enumerate(self.layers):
            x = product(bias, self.activation(x) if index else x, weight)
        return x

    def first_member(self, x: Tensor) -> Tensor:
        for index, (weight, bias) in enumerate(self.layers):
            x = torch.addmm(bias[0], self.activation(x) if index else x, weight[0])
        return x

    def export(self, graph: OnnxGraph, x: str, outputs: int | None = None) -> str:
        """Of one with ReLUs: its first `outputs`, and of an ensemble, its first member's."""
        for index, (weight, bias) in enumerate(self.layers):
            kept = (0,) * bool(self.members) + (..., slice(outputs if index == len(self.layers) - 1 else None))
            x = graph("Gemm", graph("Relu", x) if index else x, weight[kept], bias[kept][0])
        return x


class Target(nn.Module):
    """A copy of a network that follows it slowly."""

    def __init__(self, network: nn.Module, rate: float) -> None:
        super().__init__()
        self.copy = copy.deepcopy(network).requires_grad_(False)
        self._pairs = [list(each.parameters()) for each in (self.copy, network)]
        self._average = get_ema_multi_avg_fn(1 - rate)

    def forward(self, *inputs: Any) -> Any:
        return self.copy(*inputs)

    def follow(self) -> None:
        self._average(*self._pairs, None)


class Optimiser(nn.Module):
    """Adam. It is a module so that its moments are in the `state_dict` of whatever holds it."""

    def __init__(self, *groups: tuple[Iterable[Tensor], float]) -> None:
        """Each group is some parameters and their learning rate."""
        super().__init__()
        self.adam = torch.optim.Adam([{"params": list(own), "lr": rate} for own, rate in groups], fused=True)
        self._own = [x for group in self.adam.param_groups for x in group["params"]]

    def set_rate(self, rate: float, group: int = 0) -> None:
        self.adam.param_groups[group]["lr"] = rate

    def minimise(self, loss: Tensor) -> Tensor:
        """One step, of its own parameters alone."""
        for x, gradient in zip(self._own, torch.autograd.grad(loss, self._own, allow_unused=True), strict=True):
            x.grad = gradient if gradient is None else gradient.contiguous()
        self.adam.step()
        return loss.detach()

    def get_extra_state(self) -> Any:
        return self.adam.state_dict()

    def set_extra_state(self, state: Any) -> None:
        self.adam.load_state_dict(state)
