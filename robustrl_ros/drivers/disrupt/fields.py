"""A message of any type as signals that shifts can act on."""

from __future__ import annotations

import importlib
import re
from typing import Any, NamedTuple

import numpy as np

from robustrl_ros.core.interface import Signal
from robustrl_ros.messages.serialised import SEQUENCE, Field, Numbers, Shape

_GROUPS = {"Vector3": "xyz", "Point": "xyz", "Point32": "xyz", "Quaternion": "wxyz"}
_UNITS = {
    "ranges": "m", "range": "m", "linear": "m/s", "angular": "rad/s", "angular_velocity": "rad/s",
    "linear_acceleration": "m/s^2", "force": "N", "torque": "Nm",
}  # fmt: skip
_DESCRIBES = re.compile(r"variance$|(^|[._])(min|max)($|_)|increment$|scan_time$|field_of_view$")


def types_of(kind: Any) -> dict[str, list[Field]]:
    """The definitions of a message class and of all that it holds. Its own is under ""."""
    types: dict[str, list[Field]] = {}

    def define(name: str, cls: Any) -> None:
        types[name] = []
        for own, slot in zip(cls.get_fields_and_field_types(), cls.SLOT_TYPES, strict=True):
            element = getattr(slot, "value_type", slot)
            length = None if element is slot else getattr(slot, "size", SEQUENCE)
            if hasattr(element, "namespaces"):
                held = "/".join((*element.namespaces, element.name))
                if held not in types:
                    define(held, getattr(importlib.import_module(".".join(element.namespaces)), element.name))
            else:
                held = getattr(element, "typename", "wstring" if "WString" in type(element).__name__ else "string")
            types[name].append(Field(own, held, length))

    define("", kind)
    return types


class Source(NamedTuple):
    """The fields behind one signal: one field, or the axes of a vector or a quaternion."""

    parts: list[Numbers]
    labels: tuple[str, ...]
    unit: str
    orientation: bool
    measured: bool  # a shift that names no field acts on it

    def read(self, data: bytes) -> np.ndarray:
        return np.stack([part.read(data) for part in self.parts], axis=1, dtype=float).reshape(-1)

    def write(self, data: bytearray, values: np.ndarray) -> None:
        for part, column in zip(self.parts, values.reshape(-1, len(self.parts)).T, strict=True):
            part.write(data, column)

    def signal(self, size: int) -> Signal:
        labels = (*self.labels, *[""] * (size - len(self.labels))) if self.labels else ()
        return Signal((size,), self.unit, "orientation" if self.orientation else "vector", labels=labels)


def sources_of(shape: Shape, data: bytes) -> dict[str, Source]:
    """Times are left alone, and so are the quaternions in an array, since noise on their parts is no rotation."""
    sources, names = {}, shape.texts.get("name") or shape.texts.get("joint_names") or []
    for path, numbers in shape.numbers.items():
        parent, _, leaf = path.rpartition(".")
        package, _, holder = shape.kinds.get(parent, "").partition("/msg/")
        axes = _GROUPS.get(holder, "") if package == "geometry_msgs" else ""
        count, real = len(numbers.read(data)), numbers.dtype.kind == "f"
        if package == "builtin_interfaces" or (holder == "Quaternion" and count != 1):
            continue
        if axes:
            unit = "rad" if holder == "Quaternion" else "m" if holder != "Vector3" else ""
            parts, unit = [shape.numbers[f"{parent}.{axis}"] for axis in axes], _UNITS.get(parent.split(".")[-1], unit)
            sources[parent] = Source(parts, tuple(axes) * count, unit, holder == "Quaternion", True)
        else:
            labels = tuple(names) * (count // len(names)) if names and count % len(names) == 0 else ()
            sources[path] = Source([numbers], labels, _UNITS.get(leaf, ""), False, real and not _DESCRIBES.search(path))
    return sources
