"""A multilayer perceptron with ELUs that standardises its input: its ONNX file, and fitting it by least squares."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from onnx import numpy_helper

from robustrl_ros.policies.networks.onnx_network import OnnxNetwork, read_onnx
from robustrl_ros.training.onnx_graph import OnnxGraph

BATCH = 256


class Perceptron(torch.nn.Module):
    def __init__(self, widths: Sequence[int], random: torch.Generator | None = None) -> None:
        """`widths` run from the input to the output."""
        super().__init__()
        self.widths = list(widths)
        self.register_buffer("mean", torch.zeros(widths[0]))
        self.register_buffer("spread", torch.ones(widths[0]))
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in itertools.pairwise(widths))
        for layer in self.layers:
            layer.weight.data = (2 * torch.rand(layer.weight.shape, generator=random) - 1) / layer.in_features**0.5
            layer.bias.data.zero_()

    def standardise_by(self, mean: np.ndarray, spread: np.ndarray) -> None:
        self.mean[:], self.spread[:] = torch.tensor(mean), torch.tensor(spread)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = (x - self.mean) / self.spread
        for index, layer in enumerate(self.layers):
            x = layer(torch.nn.functional.elu(x) if index else x)
        return x

    def widened(self, inputs: int, columns: Sequence[int]) -> Perceptron:
        """The same function of a longer input, in which its own lie at `columns`."""
        wider, first = Perceptron([inputs, *self.widths[1:]]), self.layers[0]
        wider.mean[columns], wider.spread[columns] = self.mean, self.spread
        wider.layers[0].weight.data.zero_()[:, columns] = first.weight.data
        wider.layers[0].bias.data[:] = first.bias.data
        wider.layers[1:].load_state_dict(self.layers[1:].state_dict())
        return wider

    def export(self, path: Path) -> None:
        graph = OnnxGraph()
        x = graph.standardised(self.mean, self.spread)
        for index, layer in enumerate(self.layers):
            x = graph.linear(graph("Elu", x) if index else x, layer)
        graph.write(path, self.widths[0], x, self.widths[-1])


def read_perceptron(path: Path) -> Perceptron | None:
    """The network in an ONNX file, if it is one of these. rsl_rl's exports are."""
    graph = read_onnx(path).graph
    constants = {x.name: torch.tensor(numpy_helper.to_array(x)).float() for x in graph.initializer}
    operands = [(node.op_type, [constants[name] for name in node.input if name in constants]) for node in graph.node]
    layers = [own for kind, own in operands if kind == "Gemm" and len(own) == 2]
    if not layers:
        return None
    network = Perceptron([layers[0][0].shape[1], *(len(weight) for weight, _ in layers)])
    state = {
        f"layers.{i}.{key}": x for i, own in enumerate(layers) for key, x in zip(("weight", "bias"), own, strict=True)
    }
    state |= {
        {"Sub": "mean", "Div": "spread"}[k]: own[0].flatten() for k, own in operands if own and k in ("Sub", "Div")
    }
    try:
        network.load_state_dict(state, strict=False)
    except RuntimeError:  # the shapes do not chain
        return None
    original = OnnxNetwork(path)
    if [original.inputs, original.outputs] != [network.widths[0], network.widths[-1]] or original.memory_shapes:
        return None
    probe = network.mean + network.spread * torch.randn(8, original.inputs, generator=torch.Generator().manual_seed(0))
    return network if np.allclose(network(probe).detach(), original(probe.numpy(), {}), 1e-3, 1e-4) else None


class Regression:
    def __init__(
        self, sample: np.ndarray, outputs: int, hidden: list[int], seed: int, start: Perceptron | None = None
    ) -> None:
        """A fresh network standardises by the mean and spread of `sample`."""
        torch.set_num_threads(1)
        self.random = torch.Generator().manual_seed(seed)
        self.network = start or Perceptron([sample.shape[1], *hidden, outputs], self.random)
        if not start:
            self.network.standardise_by(sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.02))
        self.optimiser = torch.optim.Adam(self.network.parameters(), fused=True)

    def fit(self, inputs: np.ndarray, labels: np.ndarray, updates: int, learning_rate: float) -> float:
        """Returns the root mean square error of the last hundred batches."""
        x, y = torch.from_numpy(inputs), torch.from_numpy(labels)
        errors = []
        for update in range(updates):
            self.optimiser.param_groups[0]["lr"] = learning_rate * (1.02 - update / updates)
            rows = torch.randint(len(x), (BATCH,), generator=self.random)
            value = self.network(x[rows])
            self.optimiser.zero_grad()
            torch.nn.functional.smooth_l1_loss(value, y[rows], beta=0.2).backward()
            self.optimiser.step()
            errors.append(float(((value.detach() - y[rows]) ** 2).mean()))
        return float(np.sqrt(np.mean(errors[-100:])))
