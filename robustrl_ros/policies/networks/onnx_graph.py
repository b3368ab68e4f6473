"""An ONNX graph run by torch, for its gradient. The policy itself always runs in ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from robustrl_ros.policies.networks.onnx_operators import OPERATORS


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    arrays = {key: numpy_helper.to_array(x) for key, x in values.items() if isinstance(x, onnx.TensorProto)}
    return values | arrays | {"outputs": len(node.output)}


class TorchGraph:
    """Has the `run` of an ONNX Runtime session, on tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        torch.set_num_threads(1)
        self._weights = {x.name: torch.tensor(numpy_helper.to_array(x)) for x in model.graph.initializer}
        self._nodes = [
            (OPERATORS[node.op_type], _attributes(node), list(node.input), list(node.output))
            for node in model.graph.node
        ]

    def run(self, outputs: list[str], inputs: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        values = self._weights | inputs
        for operator, attributes, given, made in self._nodes:
            result = operator(attributes, *(values[name] if name else None for name in given))
            for name, x in zip(made, result if isinstance(result, tuple) else (result,), strict=False):
                values[name] = torch.tensor(x) if isinstance(x, np.ndarray) else x
        return [values[name] for name in outputs]
