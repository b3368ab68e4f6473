"""An ONNX graph run by torch, for its gradient. The policy itself always runs in ONNX Runtime.

The operators are those that exports of MLPs, LSTMs and GRUs are made of. Each takes the node's attributes and then its
inputs. Asking which there are does not import torch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from robustrl_ros.core.arrays import Array, namespace

Attributes = dict[str, Any]
_TYPES = {1: "float32", 6: "int32", 7: "int64", 9: "bool", 10: "float16", 11: "float64"}  # TensorProto.DataType


def _functional(x: Array) -> Any:
    return namespace(x).nn.functional


def _listed(a: Attributes, key: str, given: Array | None) -> list[int] | None:
    """Later opsets take as an input what earlier ones took as an attribute."""
    return a.get(key) if given is None else given.tolist()


def _gemm(a: Attributes, x: Array, w: Array, bias: Array = None) -> Array:
    x, w = x.T if a.get("transA") else x, w.T if a.get("transB") else w
    if bias is None:
        return a.get("alpha", 1.0) * (x @ w)
    return bias.addmm(x, w, alpha=a.get("alpha", 1.0), beta=a.get("beta", 1.0))


def _clip(a: Attributes, x: Array, low: Array = None, high: Array = None) -> Array:
    low, high = a.get("min", low), a.get("max", high)
    return x if low is None and high is None else x.clamp(low, high)


def _reshape(a: Attributes, x: Array, shape: Array) -> Array:
    sizes = enumerate(shape.tolist())
    return x.reshape([x.shape[axis] if size == 0 and not a.get("allowzero") else size for axis, size in sizes])


def _squeeze(a: Attributes, x: Array, axes: Array = None) -> Array:
    listed = _listed(a, "axes", axes)
    return x.squeeze() if listed is None else x.squeeze(tuple(listed))


def _unsqueeze(a: Attributes, x: Array, axes: Array = None) -> Array:
    listed = np.ravel(_listed(a, "axes", axes) or 0).tolist()
    for axis in sorted(axis % (x.ndim + len(listed)) for axis in listed):
        x = x.unsqueeze(axis)
    return x


def _split(a: Attributes, x: Array, sizes: Array = None) -> Any:
    listed, axis = _listed(a, "split", sizes), a.get("axis", 0)
    return x.chunk(a["outputs"], axis) if listed is None else x.split(listed, axis)


def _slice(a: Attributes, x: Array, *given: Array) -> Array:
    keys, padded = ("starts", "ends", "axes", "steps"), (*given, None, None, None, None)
    starts, ends, axes, steps = (_listed(a, key, value) or [] for key, value in zip(keys, padded, strict=False))
    axes, steps = axes or list(range(len(starts))), steps or [1] * len(starts)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        x = x.index_select(axis, namespace(x).tensor(range(x.shape[axis])[start:end:step], dtype=namespace(x).int64))
    return x


def _gather(a: Attributes, x: Array, indices: Array) -> Array:
    axis = a.get("axis", 0) % x.ndim
    picked = x.index_select(axis, indices.reshape(-1) % x.shape[axis])
    return picked.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _reduction(method: str) -> Callable[..., Array]:
    def reduce(a: Attributes, x: Array, axes: Array = None) -> Array:
        listed = _listed(a, "axes", axes)
        if not listed and a.get("noop_with_empty_axes"):
            return x
        return getattr(x, method)(listed or list(range(x.ndim)), keepdim=bool(a.get("keepdims", 1)))

    return reduce


def _layer_norm(a: Attributes, x: Array, scale: Array, bias: Array = None) -> Array:
    return _functional(x).layer_norm(x, x.shape[a.get("axis", -1) :], scale, bias, a.get("epsilon", 1e-5))


def _batch_norm(a: Attributes, x: Array, scale: Array, bias: Array, mean: Array, variance: Array) -> Array:
    return _functional(x).batch_norm(x, mean, variance, scale, bias, eps=a.get("epsilon", 1e-5))


def _lstm(a: Attributes, x: Array, w: Array, r: Array, b: Array = None, _: Any = None, *memory: Array) -> Any:
    blank = x.new_zeros((1, x.shape[1], r.shape[2]))
    h, c = (blank[0] if part is None else part[0] for part in (*memory, None, None)[:2])
    bias, sequence = 0.0 if b is None else sum(b[0].chunk(2)), []
    for frame in x:
        enter, leave, forget, candidate = (frame @ w[0].T + h @ r[0].T + bias).chunk(4, dim=1)
        c = forget.sigmoid() * c + enter.sigmoid() * candidate.tanh()
        h = leave.sigmoid() * c.tanh()
        sequence.append(h[None])
    return namespace(x).stack(sequence), h[None], c[None]


def _gru(a: Attributes, x: Array, w: Array, r: Array, b: Array = None, _: Any = None, memory: Array = None) -> Any:
    units = r.shape[2]
    h = x.new_zeros((x.shape[1], units)) if memory is None else memory[0]
    input_bias, own_bias = (x.new_zeros(6 * units) if b is None else b[0]).chunk(2)
    sequence = []
    for frame in x:
        given, own = (frame @ w[0].T + input_bias).chunk(3, dim=1), (h @ r[0].T + own_bias).chunk(3, dim=1)
        update, reset = (given[0] + own[0]).sigmoid(), (given[1] + own[1]).sigmoid()
        if a.get("linear_before_reset"):
            recalled = reset * own[2]
        else:
            recalled = (reset * h) @ r[0, 2 * units :].T + own_bias[2 * units :]
        h = (1 - update) * (given[2] + recalled).tanh() + update * h
        sequence.append(h[None])
    return namespace(x).stack(sequence), h[None]


def _method(name: str) -> Callable[..., Array]:
    return lambda a, x, *others: getattr(x, name)(*others)


_METHODS = {
    "Abs": "abs", "Add": "add", "And": "logical_and", "Cos": "cos", "Equal": "eq", "Erf": "erf", "Exp": "exp",
    "Greater": "gt", "GreaterOrEqual": "ge", "Less": "lt", "LessOrEqual": "le", "Log": "log", "MatMul": "matmul",
    "Mul": "mul", "Neg": "neg", "Not": "logical_not", "Or": "logical_or", "Pow": "pow", "Reciprocal": "reciprocal",
    "Relu": "relu", "Sigmoid": "sigmoid", "Sin": "sin", "Sqrt": "sqrt", "Sub": "sub", "Tanh": "tanh",
}  # fmt: skip

OPERATORS: dict[str, Callable[..., Any]] = {name: _method(method) for name, method in _METHODS.items()} | {
    "BatchNormalization": _batch_norm,
    "Cast": lambda a, x: x.to(getattr(namespace(x), _TYPES[a["to"]])),
    "CastLike": lambda a, x, other: x.to(other.dtype),
    "Clip": _clip,
    "Concat": lambda a, *parts: namespace(parts[0]).cat(parts, a["axis"]),
    "Constant": lambda a: next(np.asarray(x, "f4" if "float" in k else None) for k, x in a.items() if "value" in k),
    "ConstantOfShape": lambda a, shape: np.full(shape.tolist(), a.get("value", np.zeros(1, "f4")).ravel()[0]),
    "Div": lambda a, x, y: x.div(y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Dropout": lambda a, x, *_: x,
    "Elu": lambda a, x: _functional(x).elu(x, a.get("alpha", 1.0)),
    "Expand": lambda a, x, shape: x.expand(np.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda a, x: x.reshape(math.prod(x.shape[: a.get("axis", 1)]), -1),
    "Gather": _gather,
    "Gelu": lambda a, x: _functional(x).gelu(x, approximate=a.get("approximate", b"none").decode()),
    "Gemm": _gemm,
    "GRU": _gru,
    "Identity": lambda a, x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda a, x: _functional(x).leaky_relu(x, a.get("alpha", 0.01)),
    "LogSoftmax": lambda a, x: x.log_softmax(a.get("axis", -1)),
    "LSTM": _lstm,
    "Max": lambda a, *parts: functools.reduce(namespace(parts[0]).maximum, parts),
    "Min": lambda a, *parts: functools.reduce(namespace(parts[0]).minimum, parts),
    "Mish": lambda a, x: _functional(x).mish(x),
    "ReduceMax": _reduction("amax"),
    "ReduceMean": _reduction("mean"),
    "ReduceSum": _reduction("sum"),
    "Reshape": _reshape,
    "Selu": lambda a, x: _functional(x).selu(x),
    "Shape": lambda a, x: np.array(x.shape[a.get("start", 0) : a.get("end")], np.int64),
    "Slice": _slice,
    "Softmax": lambda a, x: x.softmax(a.get("axis", -1)),
    "Softplus": lambda a, x: _functional(x).softplus(x),
    "Softsign": lambda a, x: _functional(x).softsign(x),
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda a, x, repeats: x.repeat(repeats.tolist()),
    "Transpose": lambda a, x: x.permute(a.get("perm") or list(range(x.ndim))[::-1]),
    "Unsqueeze": _unsqueeze,
    "Where": lambda a, condition, x, y: x.where(condition, y),
}


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    arrays = {key: numpy_helper.to_array(x) for key, x in values.items() if isinstance(x, onnx.TensorProto)}
    return values | arrays | {"outputs": len(node.output)}


class TorchGraph:
    """Has the `run` of an ONNX Runtime session, on tensors."""

    def __init__(self, model: onnx.ModelProto) -> None:
        import torch

        torch.set_num_threads(1)
        self._tensor = torch.tensor
        self._weights = {x.name: torch.tensor(numpy_helper.to_array(x)) for x in model.graph.initializer}
        self._nodes = [
            (OPERATORS[node.op_type], _attributes(node), list(node.input), list(node.output))
            for node in model.graph.node
        ]

    def run(self, outputs: list[str], inputs: dict[str, Array]) -> list[Array]:
        values = self._weights | inputs
        for operator, attributes, given, made in self._nodes:
            result = operator(attributes, *(values[name] if name else None for name in given))
            for name, x in zip(made, result if isinstance(result, tuple) else (result,), strict=False):
                values[name] = self._tensor(x) if isinstance(x, np.ndarray) else x
        return [values[name] for name in outputs]
