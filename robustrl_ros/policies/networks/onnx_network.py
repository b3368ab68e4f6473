"""ONNX networks. One exported for a batch of one is rebatched where that gives the same numbers, and else looped."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from robustrl_ros.core.arrays import Array, namespace
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.state import State
from robustrl_ros.policies.networks.memory import TensorSpec, pair_memory
from robustrl_ros.policies.networks.network import Network
from robustrl_ros.robots.onnx_file import ModelProto, NodeProto, TensorProto, load_model, parts_of
from robustrl_ros.robots.onnx_motion import carries_motion, needed_for

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_RANDOM = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Multinomial", "Bernoulli")
_SAME_VALUES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast", "Slice", "Gather", "Transpose")
_ACTION = ("action", "actions")


def read_onnx(path: Path, external_data: bool = True) -> ModelProto:
    try:
        model = load_model(path, external_data)
    except Exception as error:
        raise InputError(f"{path} is not a whole ONNX file (is it a Git LFS pointer?): {error}") from None
    if not (external_data and carries_motion(model)):
        return model
    action = min(model.graph.output, key=lambda port: port.name.lower() not in _ACTION)
    return needed_for(model, [action.name])  # the task reads the motion, so the frame's number is no memory


def output_sizes(path: Path) -> dict[str, int]:
    """The last dimension of each output, those of a carried motion too."""
    shapes = {port.name: port.type.tensor_type.shape.dim for port in read_onnx(path, False).graph.output}
    return {name: shape[-1].dim_value if shape else 0 for name, shape in shapes.items()}


def external_files(path: Path) -> list[Path]:
    """Those that hold its weights."""
    entries = [entry for x in parts_of(read_onnx(path, False), TensorProto) for entry in x.external_data]
    files = sorted({path.parent / entry.value for entry in entries if entry.key == "location"})
    for file in files:
        if not file.is_file() or not file.resolve().is_relative_to(path.parent.resolve()):
            raise InputError(f"{path} keeps its weights in {file.name}, which is not in its folder")
    return files


def _last_operator(model: ModelProto, output: str) -> str:
    for node in reversed(model.graph.node):
        if output in node.output:
            if node.op_type not in _SAME_VALUES:
                return str(node.op_type)
            output = node.input[0]
    return ""


def _session(model: ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # sums in one order, whatever the machine's load
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _shape(port: Any) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else 1 for size in port.shape)


class OnnxNetwork(Network):
    """Inputs after the observation are memory. The action is the output of that name, or else the first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        model = read_onnx(path)
        try:
            self._single = _session(model)
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot load {path}: {error}") from None
        first, *memories = self._single.get_inputs()
        action, *returned = sorted(self._single.get_outputs(), key=lambda port: port.name.lower() not in _ACTION)
        if first.type not in _DTYPES or _shape(first)[:-1] not in ((), (1,), (1, 1)):
            raise InputError(f"{path} takes a {first.type} of shape {first.shape}; a card needs floats, (1, inputs)")
        self._dtype, self._input_shape = _DTYPES[first.type], _shape(first)
        self._inputs = [port.name for port in (first, *memories)]
        self._outputs = [action.name, *self._pair(memories, returned)]
        self._last_operator = _last_operator(model, action.name)
        self.memory_shapes = [_shape(port) for port in memories]
        # The batch's axis: torch's recurrent states are (layers, batch, units), and a cell's (batch, units).
        self._axes = [int(len(shape) == 3 and shape[1] == 1) for shape in self.memory_shapes]
        self._row_shapes = [tuple(np.delete(s, a)) for s, a in zip(self.memory_shapes, self._axes, strict=True)]
        self.inputs, self._batched = self._input_shape[-1], None
        try:
            self.outputs = self(np.zeros((1, self.inputs)), {}).shape[1]
        except Exception as error:
            raise InputError(f"{path} fails on an input of zeros: {error}") from None
        self.refuse_unless_repeatable(str(path), any(x.op_type in _RANDOM for x in parts_of(model, NodeProto)))
        self._batched = self._rebatch(model)

    def _pair(self, memories: list[Any], returned: list[Any]) -> list[str]:
        """The output that feeds each memory."""
        if not memories:
            return []
        names, x = [port.name for port in returned], np.random.default_rng(0).standard_normal(self._input_shape)

        def step(memory: list[np.ndarray]) -> list[np.ndarray]:
            given = zip(self._inputs, (x, *memory), strict=True)
            return list(self._single.run(names, {name: value.astype(self._dtype) for name, value in given}))

        try:
            outputs = step([np.zeros(_shape(port)) for port in memories]) if names else []
        except Exception as error:
            raise InputError(f"{self.path} fails with zeros in {', '.join(self._inputs[1:])}: {error}") from None
        taken = [TensorSpec(port.name, _shape(port)) for port in memories]
        given = [TensorSpec(name, np.shape(value)) for name, value in zip(names, outputs, strict=True)]
        order, self.assumptions = pair_memory(self.path, taken, given, step)
        return [names[index] for index in order]

    def ends_in_tanh(self) -> bool:
        return self._last_operator == "Tanh"

    def _rebatch(self, model: ModelProto) -> Any:
        axes = dict(zip(self._inputs, [0, *self._axes], strict=True))
        del model.graph.value_info[:]
        for port in model.graph.output:
            port.type.tensor_type.ClearField("shape")
        for port in model.graph.input:
            if port.name in axes:
                port.type.tensor_type.shape.dim[axes[port.name]].dim_param = "batch"
        try:
            session = _session(model)
        except Exception:  # the batch of one is built into the graph
            return None
        return session if self._agrees(lambda probe: self._run(session, probe)) else None

    def _agrees(self, run: Callable[[list[np.ndarray]], list[Array]]) -> bool:
        """Whether `run` gives for a batch what the file, as it is, gives for each of its rows."""
        random = np.random.default_rng(0)
        probe = [random.standard_normal((3, *s)).astype(self._dtype) for s in [(self.inputs,), *self._row_shapes]]
        try:
            pairs = zip(map(np.asarray, run(probe)), self._loop(self._single, probe), strict=True)
        except Exception:
            return False
        tolerance = 1e-2 if self._dtype is np.float16 else 1e-4
        return all(a.shape == b.shape and np.allclose(a, b, rtol=10 * tolerance, atol=tolerance) for a, b in pairs)

    @functools.cached_property
    def _in_torch(self) -> Callable[[list[Array]], list[Array]]:
        import torch

        from robustrl_ros.policies.networks.onnx_in_torch import TorchGraph

        graph = TorchGraph(read_onnx(self.path))
        for way in (self._run, self._loop):
            if self._agrees(lambda probe, way=way: way(graph, [torch.tensor(x) for x in probe])):  # type: ignore[misc]
                return functools.partial(way, graph)
        raise InputError(
            f"{self.path} has no gradient: run by torch it does not give ONNX Runtime's numbers. Use `attack: blackbox`"
        )

    def _run(self, session: Any, arrays: list[Array]) -> list[Array]:
        (x, *memories), xp = arrays, namespace(arrays[0])
        shaped = [x.reshape(-1, *self._input_shape[1:]) if len(self._input_shape) > 1 else x[0]]
        shaped += [xp.moveaxis(m, 0, axis) for m, axis in zip(memories, self._axes, strict=True)]
        action, *memories = session.run(self._outputs, dict(zip(self._inputs, shaped, strict=True)))
        return [action.reshape(len(x), -1), *(xp.moveaxis(m, a, 0) for m, a in zip(memories, self._axes, strict=True))]

    def _loop(self, session: Any, arrays: list[Array]) -> list[Array]:
        if len(arrays[0]) == 1:
            return self._run(session, arrays)
        rows = [self._run(session, [x[row : row + 1] for x in arrays]) for row in range(len(arrays[0]))]
        return [namespace(arrays[0]).concatenate(column) for column in zip(*rows, strict=True)]

    def _step(self, run: Callable[[list[Array]], list[Array]], x: Array, state: State) -> Array:
        keys, zeros = [f"memory {index}" for index in range(len(self._axes))], namespace(x).zeros
        shapes = zip(keys, self._row_shapes, strict=True)
        memories = [state[key] if key in state else zeros((len(x), *shape), dtype=x.dtype) for key, shape in shapes]
        action, *memories = run([x, *memories])
        state.update(zip(keys, memories, strict=True))
        return action

    def infer(self, x: np.ndarray, state: State) -> np.ndarray:
        way, session = (self._run, self._batched) if self._batched and len(x) > 1 else (self._loop, self._single)
        return self._step(functools.partial(way, session), x.astype(self._dtype), state)

    def differentiate(self, x: Array, state: State) -> Array:
        return self._step(self._in_torch, x.to(getattr(namespace(x), self._dtype.__name__)), state)
