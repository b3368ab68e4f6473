"""Loading a network from a card's `model`: an ONNX or TorchScript file, or `module:callable`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.plugins import require
from robustrl_ros.core.state import State
from robustrl_ros.policies.callables import import_callable, is_callable_name, is_torch_module, source_files
from robustrl_ros.policies.networks.network import Network

TORCHSCRIPT = (".pt", ".pth", ".jit", ".ts")


class PythonNetwork(Network):
    def __init__(self, function: Callable[[np.ndarray], np.ndarray], inputs: int) -> None:
        self.function, self.inputs = function, inputs
        try:
            self.outputs = self(np.zeros((1, inputs)), {}).shape[1]
        except Exception as error:
            raise InputError(f"it must map (batch, {inputs}) to (batch, outputs), but raised {error!r}") from error
        self.refuse_unless_repeatable("it")

    def infer(self, x: np.ndarray, state: State) -> np.ndarray:
        return np.asarray(self.function(x.astype(np.float32)))


def network_files(model: str, folder: Path) -> list[Path]:
    if is_callable_name(model):
        return source_files(model)
    path = folder / Path(model).expanduser()
    if path.suffix.lower() not in (".onnx", *TORCHSCRIPT):
        raise InputError(f"expected an .onnx file, a TorchScript .pt file or module:callable, not {model!r}")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() != ".onnx" or b"location" not in path.read_bytes():
        return [path]
    from robustrl_ros.policies.networks.onnx_network import external_files

    return [path, *external_files(path)]


def load_network(model: str, folder: Path, inputs: int, state_shapes: list[list[int]]) -> Network:
    """`inputs` is what the card expects. `state_shapes` is for a TorchScript `forward` that takes its memory."""
    if is_callable_name(model):
        function = import_callable(model)
        if not is_torch_module(function):
            return PythonNetwork(function, inputs)
        from robustrl_ros.policies.networks.torch_network import ModuleNetwork

        return ModuleNetwork(function, inputs)
    path = network_files(model, folder)[0]
    if path.suffix.lower() == ".onnx":
        from robustrl_ros.policies.networks.onnx_network import OnnxNetwork

        return OnnxNetwork(path)
    require("torch", "rl", "a TorchScript policy")
    from robustrl_ros.policies.networks.torchscript_network import TorchScriptNetwork

    return TorchScriptNetwork(path, inputs, state_shapes)


def why_no_gradient(model: str, folder: Path) -> str:
    """Empty where there is one."""
    if is_callable_name(model):
        return "" if is_torch_module(import_callable(model)) else f"{model} is not a torch module"
    path = network_files(model, folder)[0]
    if path.suffix.lower() != ".onnx":
        return ""
    from robustrl_ros.policies.networks.onnx_in_torch import OPERATORS
    from robustrl_ros.policies.networks.onnx_network import read_onnx

    lacking = sorted({node.op_type for node in read_onnx(path).graph.node} - OPERATORS.keys())
    return f"{path.name} has operators that are not differentiated here: {', '.join(lacking)}" if lacking else ""
