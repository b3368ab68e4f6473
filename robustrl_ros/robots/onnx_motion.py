"""The motion inside a tracking network's ONNX file, as BeyondMimic and those who follow it export one."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.robots.onnx_file import ModelProto, NodeProto, load_model

if TYPE_CHECKING:
    from onnx.reference import ReferenceEvaluator

FRAME_INPUT = "time_step"
_OUTPUTS = ("joint_pos", "joint_vel", "body_pos_w", "body_quat_w", "ref_pos_xyz", "ref_quat_xyzw")


class Metadata(dict[str, str]):
    def names(self, key: str) -> list[str]:
        """A list that is parted by commas, or written as JSON."""
        return re.findall(r"[^\s,'\"\[\]]+", self.get(key, ""))


def carries_motion(model: ModelProto) -> bool:
    inputs, outputs = ({port.name for port in ports} for ports in (model.graph.input, model.graph.output))
    return FRAME_INPUT in inputs and "joint_pos" in outputs


def needed_for(model: ModelProto, outputs: list[str]) -> ModelProto:
    """A copy with only what those outputs depend on."""
    graph, needed, nodes = model.graph, set(outputs), list[NodeProto]()
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.insert(0, node)
            needed.update(node.input)
    part = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import, functions=model.functions)
    part.metadata_props.extend(model.metadata_props)
    part.graph.name = graph.name
    part.graph.node.extend(nodes)
    part.graph.input.extend(port for port in graph.input if port.name in needed)
    part.graph.initializer.extend(tensor for tensor in graph.initializer if tensor.name in needed)
    part.graph.output.extend(port for port in graph.output if port.name in outputs)
    return part


def _read_out(evaluator: ReferenceEvaluator, steps: np.ndarray) -> list[np.ndarray]:
    """Most graphs answer for all the frames at once, though they are declared for one."""
    last = evaluator.run(None, {FRAME_INPUT: steps[-1:]})
    with contextlib.suppress(Exception):
        whole = evaluator.run(None, {FRAME_INPUT: steps})
        if all(len(x) == len(steps) and np.array_equal(x[-1:], y) for x, y in zip(whole, last, strict=True)):
            return [np.asarray(x, dtype=float) for x in whole]
    frames = [evaluator.run(None, {FRAME_INPUT: step[None]}) for step in steps]
    return [np.concatenate(column).astype(float) for column in zip(*frames, strict=True)]


def carried_motion(path: Path) -> tuple[dict[str, np.ndarray], Metadata]:
    """Each output's value at every frame. The file does not state its length, which is that of its tables."""
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    try:
        model = load_model(path)
    except Exception as error:
        raise InputError(f"it is not a whole ONNX file: {error}") from None
    if not carries_motion(model):
        raise InputError(f"this network carries no motion: it lacks the input {FRAME_INPUT} or the output joint_pos")
    part = needed_for(model, [port.name for port in model.graph.output if port.name in _OUTPUTS])
    tables = [*part.graph.initializer, *(own.t for node in part.graph.node for own in node.attribute)]
    length = max((table.dims[0] for table in tables if len(table.dims) > 1), default=0)
    try:
        (port,), evaluator = part.graph.input, ReferenceEvaluator(part)
        dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        columns = _read_out(evaluator, np.arange(length, dtype=dtype)[:, None])
        found = dict(zip(evaluator.output_names, columns, strict=True))
    except Exception as error:
        raise InputError(f"its motion cannot be read out by {FRAME_INPUT} alone: {error}") from None
    return found, Metadata({entry.key: entry.value for entry in model.metadata_props})
