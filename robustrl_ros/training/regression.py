"""A multilayer perceptron fitted by least squares, and saved as ONNX."""

from __future__ import annotations

import itertools
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

BATCH = 256


class Regression:
    def __init__(self, sample: np.ndarray, outputs: int, hidden: list[int], seed: int) -> None:
        """Inputs are standardised by the mean and spread of `sample`, and that goes into the saved network."""
        torch.set_num_threads(1)
        self.random = torch.Generator().manual_seed(seed)
        self.mean, self.spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.02)
        self.layers = []
        for inputs, units in itertools.pairwise([sample.shape[1], *hidden, outputs]):
            weight = (2 * torch.rand(units, inputs, generator=self.random) - 1) / inputs**0.5
            self.layers.append((weight.requires_grad_(), torch.zeros(units, requires_grad=True)))
        self.optimiser = torch.optim.Adam([tensor for layer in self.layers for tensor in layer], fused=True)

    def fit(self, inputs: np.ndarray, labels: np.ndarray, updates: int, learning_rate: float) -> float:
        """Returns the root mean square error of the last hundred batches."""
        x, y = torch.from_numpy((inputs - self.mean) / self.spread), torch.from_numpy(labels)
        errors = []
        for update in range(updates):
            self.optimiser.param_groups[0]["lr"] = learning_rate * (1.02 - update / updates)
            rows = torch.randint(len(x), (BATCH,), generator=self.random)
            value = x[rows]
            for index, layer in enumerate(self.layers):
                value = torch.nn.functional.linear(torch.nn.functional.elu(value) if index else value, *layer)
            self.optimiser.zero_grad()
            torch.nn.functional.smooth_l1_loss(value, y[rows], beta=0.2).backward()
            self.optimiser.step()
            errors.append(float(((value.detach() - y[rows]) ** 2).mean()))
        return float(np.sqrt(np.mean(errors[-100:])))

    def export(self, path: Path) -> None:
        constants = {"mean": self.mean, "spread": self.spread}
        nodes = [
            helper.make_node("Sub", ["observation", "mean"], ["centred"]),
            helper.make_node("Div", ["centred", "spread"], ["in0"]),
        ]
        for index, (weight, bias) in enumerate(self.layers):
            constants |= {f"weight{index}": weight.detach().numpy(), f"bias{index}": bias.detach().numpy()}
            out = "action" if index == len(self.layers) - 1 else f"out{index}"
            nodes.append(helper.make_node("Gemm", [f"in{index}", f"weight{index}", f"bias{index}"], [out], transB=1))
            if out != "action":
                nodes.append(helper.make_node("Elu", [out], [f"in{index + 1}"]))
        graph = helper.make_graph(
            nodes,
            "policy",
            [helper.make_tensor_value_info("observation", onnx.TensorProto.FLOAT, ["batch", len(self.mean)])],
            [helper.make_tensor_value_info("action", onnx.TensorProto.FLOAT, ["batch", len(self.layers[-1][1])])],
            [numpy_helper.from_array(x.astype(np.float32), name) for name, x in constants.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
