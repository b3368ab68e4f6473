"""ONNX networks. One exported for a batch of one is rebatched where that gives the same numbers, and else looped."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.state import State
from robustrl_ros.policies.networks import Network, batch_axis

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf")
    except Exception as error:
        raise InputError(f"{path} is not a whole ONNX file (is it a Git LFS pointer?): {error}") from None


def _session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # sums in one order, whatever the machine's load
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _shape(port: Any) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else 1 for size in port.shape)


class OnnxNetwork(Network):
    """The first input and output are the observation and the action. Further ones are memory, paired in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        model = read_onnx(path)
        try:
            self._single = _session(model)
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot load {path}: {error}") from None
        first, *memories = self._single.get_inputs()
        action, *returned = self._single.get_outputs()
        if len(returned) < len(memories) or not all(map(_fits, memories, returned)):
            names = ", ".join(port.name for port in memories)
            raise InputError(f"{path} has the further inputs {names}, but no outputs of their shapes to feed back")
        if first.type not in _DTYPES or _shape(first)[:-1] not in ((), (1,), (1, 1)):
            raise InputError(f"{path} takes a {first.type} of shape {first.shape}; a card needs floats, (1, inputs)")
        self._dtype, self._input_shape = _DTYPES[first.type], _shape(first)
        self._inputs = [port.name for port in (first, *memories)]
        self._outputs = [port.name for port in (action, *returned[: len(memories)])]
        self.memory_shapes = [_shape(port) for port in memories]
        self._axes = [batch_axis(shape) for shape in self.memory_shapes]
        self.inputs, self._batched = self._input_shape[-1], None
        try:
            self.outputs = self(np.zeros((1, self.inputs)), {}).shape[1]
        except Exception as error:
            raise InputError(f"{path} fails on an input of zeros: {error}") from None
        self._batched = self._rebatch(model)

    def _rebatch(self, model: onnx.ModelProto) -> Any:
        axes = dict(zip(self._inputs, [0, *self._axes], strict=True))
        del model.graph.value_info[:]
        for port in model.graph.output:
            port.type.tensor_type.ClearField("shape")
        for port in model.graph.input:
            if port.name in axes:
                port.type.tensor_type.shape.dim[axes[port.name]].dim_param = "batch"
        random = np.random.default_rng(0)
        probe = [
            random.standard_normal((3, *shape)).astype(self._dtype)
            for shape in [
                (self.inputs,),
                *(np.delete(s, a) for s, a in zip(self.memory_shapes, self._axes, strict=True)),
            ]
        ]
        try:
            session = _session(model)
            pairs = zip(self._run(session, probe), self._loop(probe), strict=True)
            same = all(a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=1e-4) for a, b in pairs)
        except Exception:  # the batch of one is built into the graph
            return None
        return session if same else None

    def _run(self, session: Any, arrays: list[np.ndarray]) -> list[np.ndarray]:
        x, *memories = arrays
        shaped = [x.reshape(-1, *self._input_shape[1:]) if len(self._input_shape) > 1 else x[0]]
        shaped += [np.ascontiguousarray(np.moveaxis(m, 0, axis)) for m, axis in zip(memories, self._axes, strict=True)]
        action, *memories = session.run(self._outputs, dict(zip(self._inputs, shaped, strict=True)))
        return [action.reshape(len(x), -1), *(np.moveaxis(m, a, 0) for m, a in zip(memories, self._axes, strict=True))]

    def _loop(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        if len(arrays[0]) == 1:
            return self._run(self._single, arrays)
        rows = [self._run(self._single, [x[row : row + 1] for x in arrays]) for row in range(len(arrays[0]))]
        return [np.concatenate(column) for column in zip(*rows, strict=True)]

    def __call__(self, x: np.ndarray, state: State) -> np.ndarray:
        arrays = [x.astype(self._dtype)]
        for index, (shape, axis) in enumerate(zip(self.memory_shapes, self._axes, strict=True)):
            key = f"memory {index}"
            arrays.append(state[key] if key in state else np.zeros((len(x), *np.delete(shape, axis)), self._dtype))
        action, *memories = self._run(self._batched, arrays) if self._batched and len(x) > 1 else self._loop(arrays)
        state.update({f"memory {index}": memory for index, memory in enumerate(memories)})
        return action


def _fits(memory: Any, returned: Any) -> bool:
    """Whether an output, some of whose sizes the exporter left open, can be this input's next value."""
    sizes = zip(_shape(memory), returned.shape, strict=False)
    return len(memory.shape) == len(returned.shape) and all(a == b or not isinstance(b, int) for a, b in sizes)
