"""The observation normaliser that an exported network holds: the statistics of its inputs in training."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from onnx import ModelProto

_LAYERS = ("Gemm", "MatMul", "LSTM", "GRU", "RNN")
_SAME_VALUES = ("Identity", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Expand")
_CLIPS, _AFFINE = ("Clip", "Min", "Max"), ("Add", "Sub", "Mul", "Div")
_ARITHMETIC: dict[str, Callable[..., np.ndarray]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal, "Neg": np.negative, "Pow": np.power,
}  # fmt: skip


@dataclass(frozen=True)
class Normaliser:
    mean: np.ndarray
    deviation: np.ndarray


def find_normaliser(path: Path, inputs: int) -> Normaliser | None:
    """Of an ONNX or TorchScript file that takes `inputs` numbers."""
    if path.suffix.lower() != ".onnx":
        return _torchscript_normaliser(path, inputs)
    from robustrl_ros.policies.networks.onnx_network import read_onnx

    return onnx_normaliser(read_onnx(path))


def _if_measured(mean: np.ndarray, deviation: np.ndarray) -> Normaliser | None:
    """A scale alone says nothing of training."""
    sound = np.isfinite([mean, deviation]).all() and (deviation > 0).all() and mean.any()
    return Normaliser(mean, deviation) if sound else None


@np.errstate(all="ignore")
def onnx_normaliser(model: ModelProto) -> Normaliser | None:
    """Follows inputs of zeros and of ones through the arithmetic that comes before the first layer."""
    from robustrl_ros.robots.onnx_file import to_array

    graph = model.graph
    inputs = next((size.dim_value for port in graph.input[:1] for size in port.type.tensor_type.shape.dim[-1:]), 0)
    if not inputs:
        return None
    tensors = {x.name: x for x in graph.initializer}
    tensors |= {
        n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant" and n.attribute[0].t.data_type
    }
    values = {name: to_array(x).astype(float).ravel() for name, x in tensors.items() if np.prod(x.dims) in (1, inputs)}
    values[graph.input[0].name] = np.array([np.zeros(inputs), np.ones(inputs)])
    for node in graph.node:
        known = [values[name] for name in node.input if name in values]
        if not node.input or node.input[0] not in values:
            continue
        if node.op_type in _LAYERS and known[0].ndim == 2:
            zeros, ones = known[0]
            return _if_measured(-zeros / (ones - zeros), 1 / (ones - zeros))
        if node.op_type in _SAME_VALUES or (node.op_type in _CLIPS and known[0].ndim == 2):
            values[node.output[0]] = known[0]
        elif len(known) < len(node.input):
            continue
        elif node.op_type == "BatchNormalization":
            epsilon = next((a.f for a in node.attribute if a.name == "epsilon"), 1e-5)
            values[node.output[0]] = (known[0] - known[3]) / np.sqrt(known[4] + epsilon)
        elif node.op_type in _CLIPS[1:]:
            values[node.output[0]] = (np.minimum if node.op_type == "Min" else np.maximum)(*known[:2])
        elif node.op_type in _ARITHMETIC and sum(x.ndim == 2 for x in known) <= (node.op_type in _AFFINE):
            values[node.output[0]] = _ARITHMETIC[node.op_type](*known)
    return None


def _torchscript_normaliser(path: Path, inputs: int) -> Normaliser | None:
    """A module that `forward` uses, with a mean and a deviation or variance for each input."""
    from robustrl_ros.policies.networks.torchscript_network import read_torchscript

    root = read_torchscript(path)
    used = set(re.findall(r'name="(\w+)"', str(root.inlined_graph)))
    for place, module in root.named_modules():
        own: dict[str, Any] = dict(module.named_buffers(recurse=False)) | dict(module.named_parameters(recurse=False))
        found = {
            name.rpartition("_")[2]: x.detach().double().numpy().ravel()
            for name, x in own.items()
            if x.numel() == inputs and used >= {name, *filter(None, place.split("."))}
        }
        epsilon = getattr(module, "eps", 0.0)
        epsilon = epsilon if isinstance(epsilon, float) else 0.0
        if "mean" in found and "std" in found:
            return _if_measured(found["mean"], found["std"] + epsilon)
        if "mean" in found and "var" in found:
            return _if_measured(found["mean"], np.sqrt(found["var"] + (epsilon or 1e-8)))
    return None
