"""An ONNX file, written operator by operator: a batch of observations in, and actions out."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from robustrl_ros.core.files import write_file

OBSERVATION = "observation"


class OnnxGraph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """The name of the result. An input is such a name, or a constant: a tensor, an array, or whole numbers."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self._nodes.append(helper.make_node(operator, names, [name := f"value{len(self._nodes)}"], **attributes))
        return name

    def _constant(self, given: Any) -> str:
        x = given.detach().numpy() if torch.is_tensor(given) else np.asarray(given)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(x.astype("f4" if x.dtype.kind == "f" else "i8"), name))
        return name

    def standardised(self, mean: Any, spread: Any) -> str:
        return self("Div", self("Sub", OBSERVATION, mean), spread)

    def linear(self, x: str, layer: torch.nn.Linear) -> str:
        return self("Gemm", x, layer.weight, layer.bias, transB=1)

    def write(
        self, path: Path, inputs: int, action: str, outputs: int, memory: Mapping[str, tuple[str, int]] = {}
    ) -> None:
        """`memory` has, for each NAME, its next value and its width. The graph reads it as `NAME_in`."""
        results = {"action": (action, outputs)} | {f"{name}_out": x for name, x in memory.items()}
        renamed = {value: name for name, (value, _) in results.items()}
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]

        def batches(widths: Mapping[str, int]) -> list[onnx.ValueInfoProto]:
            return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["batch", x]) for n, x in widths.items()]

        taken = batches({OBSERVATION: inputs} | {f"{name}_in": width for name, (_, width) in memory.items()})
        given = batches({name: width for name, (_, width) in results.items()})
        graph = helper.make_graph(self._nodes, "policy", taken, given, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        write_file(path, model.SerializeToString())
