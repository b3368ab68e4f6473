"""A card's network, whatever file it is in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from robustrl_ros.core.arrays import Array
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.plugins import require
from robustrl_ros.core.state import State
from robustrl_ros.policies.callables import import_callable, is_callable_name, is_torch_module, source_files

TORCHSCRIPT = (".pt", ".pth", ".jit", ".ts")


class Network(ABC):
    inputs: int
    outputs: int
    assumptions: Sequence[str] = ()  # what its file does not say, a sentence each

    def __call__(self, x: Array, state: State) -> Array:
        """(batch, inputs) to (batch, outputs). A recurrent network keeps its memory in `state`, batch first."""
        return self.infer(x, state) if isinstance(x, np.ndarray) else self.differentiate(x, state)

    @abstractmethod
    def infer(self, x: np.ndarray, state: State) -> np.ndarray: ...

    def differentiate(self, x: Array, state: State) -> Array:
        """The same on torch tensors, where `why_no_gradient` has nothing to say."""
        raise NotImplementedError

    def probe(self, rows: int = 16, scale: float = 1.0) -> np.ndarray:
        """Its outputs at the start of an episode, for inputs that are random and always the same."""
        return self(scale * np.random.default_rng(0).standard_normal((rows, self.inputs)), {})

    def ends_in_tanh(self) -> bool:
        return False

    def is_squashed(self) -> bool:
        """Whether tanh or a clip holds its outputs within ±1."""
        return self.ends_in_tanh() or max(np.abs(self.probe(scale=scale)).max() for scale in (1, 1e2, 1e4)) == 1

    def refuse_unless_repeatable(self, name: str, draws: bool = False) -> None:
        """Twins would differ under no shift. `draws` says that it has a random operator, whose effect may be rare."""
        rows = 1024 if draws else 4
        if not np.array_equal(self.probe(rows), self.probe(rows), equal_nan=True):
            cause = "it draws random numbers" if draws else "it samples, or keeps a recurrent state on itself"
            remedy = "" if draws else "; take and return a state, as in forward(x, memory) -> (action, memory)"
            raise InputError(
                f"{name} answers the same input in two ways: {cause}, so a shift's effect cannot be told from its "
                f"own. Have it give the mean or likeliest action, as with deterministic=True{remedy}"
            )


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
        from robustrl_ros.policies.networks.module_network import ModuleNetwork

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
    from robustrl_ros.policies.networks.onnx_network import read_onnx
    from robustrl_ros.policies.networks.onnx_operators import OPERATORS

    lacking = sorted({node.op_type for node in read_onnx(path).graph.node} - OPERATORS.keys())
    return f"{path.name} has operators that are not differentiated here: {', '.join(lacking)}" if lacking else ""


def batch_axis(shape: tuple[int, ...]) -> int:
    """Of a recurrent state: torch's are (layers, batch, units), and a cell's (batch, units)."""
    return 1 if len(shape) == 3 and shape[1] == 1 else 0
