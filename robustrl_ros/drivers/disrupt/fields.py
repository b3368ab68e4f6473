"""A message of any type as signals that shifts can act on."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from robustrl_ros.core.interface import Signal
from robustrl_ros.messages.serialised import FieldMap, Numbers

_GROUPS = {"Vector3": "xyz", "Point": "xyz", "Point32": "xyz", "Quaternion": "wxyz"}
_UNITS = {
    "ranges": "m", "range": "m", "linear": "m/s", "angular": "rad/s", "angular_velocity": "rad/s",
    "linear_acceleration": "m/s^2", "force": "N", "torque": "Nm", "translation": "m",
}  # fmt: skip
# A message does not say whether a joint turns or slides, so a severity may have either unit.
_JOINT_UNITS = {
    "position": ("rad", "m"), "positions": ("rad", "m"), "velocity": ("rad/s", "m/s"), "velocities": ("rad/s", "m/s"),
    "effort": ("Nm", "N"),
}  # fmt: skip
_DESCRIBES = re.compile(r"variance$|(^|[._])(min|max)($|_)|increment$|scan_time$|field_of_view$")


class SignalFields(NamedTuple):
    """The fields behind one signal: one field, or the axes of a vector or a quaternion."""

    parts: list[Numbers]
    labels: tuple[str, ...]
    units: tuple[str, ...]  # that it may be in, the usual one first
    orientation: bool
    measured: bool  # a shift that names no field acts on it

    def read(self, data: bytes) -> np.ndarray:
        return np.stack([part.read(data) for part in self.parts], axis=1, dtype=float).reshape(-1)

    def write(self, data: bytearray, values: np.ndarray) -> None:
        for part, column in zip(self.parts, values.reshape(-1, len(self.parts)).T, strict=True):
            part.write(data, column)

    def signal(self, size: int, unit: str) -> Signal:
        labels = (*self.labels, *[""] * (size - len(self.labels))) if self.labels else ()
        return Signal((size,), unit, "orientation" if self.orientation else "vector", labels=labels)


def signals_in(fields: FieldMap, data: bytes) -> dict[str, SignalFields]:
    """Times are left alone, and so are the quaternions in an array, since noise on their parts is no rotation."""
    found, names = {}, fields.texts.get("name") or fields.texts.get("joint_names") or []
    of_joints = bool({"name", "joint_names"} & fields.texts.keys())
    for path, numbers in fields.numbers.items():
        parent, _, leaf = path.rpartition(".")
        package, _, holder = fields.kinds.get(parent, "").partition("/msg/")
        axes = _GROUPS.get(holder, "") if package == "geometry_msgs" else ""
        count = len(numbers.read(data))
        if package == "builtin_interfaces" or (holder == "Quaternion" and count != 1):
            continue
        if axes:
            unit = "rad" if holder == "Quaternion" else "m" if holder != "Vector3" else ""
            unit = _UNITS.get(parent.rpartition(".")[2], unit)
            parts = [fields.numbers[f"{parent}.{axis}"] for axis in axes]
            found[parent] = SignalFields(parts, tuple(axes) * count, (unit,), holder == "Quaternion", True)
        else:
            labels = tuple(names) * (count // len(names)) if names and count % len(names) == 0 else ()
            measured = numbers.dtype.kind == "f" and not _DESCRIBES.search(path)
            units = _JOINT_UNITS[leaf] if of_joints and leaf in _JOINT_UNITS else (_UNITS.get(leaf, ""),)
            found[path] = SignalFields([numbers], labels, units, False, measured)
    return found
