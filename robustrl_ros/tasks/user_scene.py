"""The user's own scene, as any task sees it: its signals, its random starts, and its axes for `margins`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.options import Options
from robustrl_ros.robots.description import Angle, Length
from robustrl_ros.simulators.base import Part
from robustrl_ros.simulators.scene_file import PREFIX, SceneFile
from robustrl_ros.tasks.signals import ORIENTATION, POSITION, RESERVED

_Reach = Annotated[Length, Field(ge=0, le=1)]


class Spread(Options):
    """An object starts uniformly within ± these of its place in the file."""

    x: _Reach = 0.0
    y: _Reach = 0.0
    yaw: Angle = Field(0.0, ge=0, le=np.pi)


def signal_names(key: str, kind: str) -> list[str]:
    """Of a part that is reported under `key`."""
    return [key] if kind == "joint" else [f"{key}_position", f"{key}_orientation"][: 1 + (kind == "body")]


def key_of(name: str, kind: str, taken: Mapping[str, Part]) -> str:
    """A part's name, as it can stand in a signal's and in a topic's. `taken` are the parts that have one already."""
    plain = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
    if not plain[:1].isalpha() or not RESERVED.isdisjoint(signal_names(plain, kind)):
        plain = f"scene_{plain}".rstrip("_")
    signals = {signal for key, part in taken.items() for signal in signal_names(key, part.kind)}
    for key in (plain, f"{plain}_{kind}"):
        if key not in taken and signals.isdisjoint(signal_names(key, kind)):
            return key
    raise InputError(f"the {kind} {name} would have the same signal as another, {plain}; rename it", "scene")


class UserScene:
    def __init__(self, file: SceneFile, spread: Mapping[str, Spread]) -> None:
        self.file, self.parts, self.spread = file, dict[str, Part](), dict[str, Spread]()
        self.keys: dict[tuple[str, str], str] = {}  # by a part's kind, and its name in the file
        for kind, names in (("body", file.bodies), ("site", file.sites), ("joint", file.joints)):
            for name in names:
                self.keys[kind, name] = key = key_of(name, kind, self.parts)
                self.parts[key] = Part(kind, PREFIX + name)
        for typed, own in spread.items():
            with within("scene_spread", typed):
                self.spread[choose("object", typed, file.movable)] = own

    def signals(self, parts: Mapping[str, Part]) -> dict[str, Signal]:
        """Of these parts, which may include some of the robot's."""
        found: dict[str, Signal] = {}
        for key, (kind, name) in parts.items():
            if kind == "joint":
                unit = self.file.joints[name.removeprefix(PREFIX)]
                found[key] = Signal((1,), unit, labels=(key,), scale=0.1 if unit == "rad" else 0.05)
            else:
                found |= zip(signal_names(key, kind), (POSITION, ORIENTATION), strict=False)
        return found

    def poses(self) -> dict[str, tuple[str, str | None]]:
        return {
            key: (f"{key}_position", f"{key}_orientation" if kind == "body" else None)
            for key, (kind, _) in self.parts.items()
            if kind != "joint"
        }

    def joints(self) -> dict[str, str]:
        return {name: self.keys["joint", name] for name in self.file.joints}

    def draw_offsets(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        """In the file's order, so that the order in which `scene_spread` was typed changes nothing."""
        ends = {name: self.spread[name] for name in self.file.movable if name in self.spread}
        return {name: random.uniform(-1, 1, 4) * (own.x, own.y, 0, own.yaw) for name, own in ends.items()}

    def axes(self) -> dict[str, dict[str, Any]]:
        """As a file of levels states them."""
        found: dict[str, dict[str, Any]] = {}
        for name in self.file.objects:
            key, scaled = self.keys["body", name], {"channel": "dynamics", "mode": "scale", "bodies": _exactly(name)}
            moved = {"channel": "semantic", "param": name.lower()}
            own: dict[str, Any] = {"friction": (scaled | {"param": "friction"}, [2], [0.5, 0.2, 0.1])}
            if self.file.moves(name):
                own["mass"] = (scaled | {"param": "mass"}, [2, 5, 10], [0.5])
            if name in self.file.movable:
                own["position"] = (moved | {"mode": "move"}, ["2 cm", "5 cm", "10 cm", "15 cm"], [])
                own["yaw"] = (moved | {"mode": "turn"}, ["15 deg", "45 deg"], ["-15 deg", "-45 deg"])
                own["size"] = (scaled | {"param": "size"}, [1.1, 1.25], [0.9, 0.75])
            for what, (shift, ladder, down) in own.items():
                found[f"{key}_{what}"] = {"shift": shift, "ladder": ladder, "ladder_down": down}
        return found


def _exactly(name: str) -> str:
    """The pattern that picks this name, whatever signs it has."""
    return name if re.fullmatch(r"[\w /-]+", name) else re.escape(name)
