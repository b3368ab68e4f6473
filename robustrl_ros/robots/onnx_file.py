"""Reading an ONNX file without importing the `onnx` package, which takes longer than all our other imports together.

Only its generated protobuf classes are loaded. They are the same classes that the package has, once it is imported.
"""

from __future__ import annotations

import importlib.util
import runpy
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from onnx import ModelProto as ModelProto
    from onnx import NodeProto as NodeProto
    from onnx import TensorProto as TensorProto
else:
    _schema = runpy.run_path(Path(importlib.util.find_spec("onnx").origin).with_name("onnx_ml_pb2.py"))
    ModelProto, NodeProto, TensorProto = _schema["ModelProto"], _schema["NodeProto"], _schema["TensorProto"]


def parts_of(message: Any, kind: Any) -> Iterator[Any]:
    """Every node or tensor, in subgraphs and functions too."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from parts_of(part, kind)


def load_model(path: Path, external_data: bool = True) -> ModelProto:
    model = ModelProto.FromString(path.read_bytes())
    if external_data and any(tensor.external_data for tensor in parts_of(model, TensorProto)):
        import onnx

        onnx.load_external_data_for_model(model, str(path.absolute().parent))
    return model


def to_array(tensor: TensorProto) -> np.ndarray:
    if tensor.data_type == TensorProto.FLOAT and tensor.raw_data:
        return np.frombuffer(tensor.raw_data, "<f4").reshape(tensor.dims)
    from onnx import numpy_helper

    return numpy_helper.to_array(tensor)
