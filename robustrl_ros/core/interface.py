"""What a plant reports and accepts."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND

RECENT = "recent"
"""The signal in which a plant gives its samples from 1, 2, ... physics steps ago: (batch, substeps - 1, values)."""


@dataclass(frozen=True, eq=False)
class Signal:
    shape: tuple[int, ...]
    unit: str = ""
    kind: Literal["vector", "orientation", "discrete", "image", "text"] = "vector"
    dtype: str = "float64"
    labels: tuple[str, ...] = ()  # a name for each element, such as the joints
    low: np.ndarray | None = None  # None where there are no bounds. A discrete signal takes low to high inclusive
    high: np.ndarray | None = None
    disturbable: bool = True  # false for what is not sensed or actuated: the operator's command, a policy's gains
    center: np.ndarray | float = 0.0  # of an action: the value that asks for nothing
    scale: np.ndarray | float = 1.0  # of an action: a large excursion. Of an observation: an attack's yardstick
    switches: tuple[int, ...] = ()  # the elements that are only on or off. Noise leaves them alone unless it names them
    focal: float = 0.0  # of an image: its camera's focal length in pixels, where that is known

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def continuous(self) -> bool:
        return self.kind in ("vector", "orientation")


INSTRUCTION = Signal((), kind="text", dtype="str")


def camera_signal(width: int, height: int, view: float | None = None) -> Signal:
    """RGB, top row first. `view` is the vertical field of view in radians."""
    return Signal((height, width, 3), kind="image", dtype="uint8", focal=height / 2 / math.tan(view / 2) if view else 0)


@dataclass(frozen=True, eq=False)
class Interface:
    observations: Mapping[str, Signal]
    actions: Mapping[str, Signal]
    physics_step: int  # ns; the control period, for a plant without physics steps of its own
    substeps: int
    steps: int  # control steps in a full episode
    robot: str | None = None  # its name, or the path of its file
    groups: Mapping[str, list[str]] = field(default_factory=dict)  # of the robot's joints or bodies, by name

    @property
    def is_gymnasium(self) -> bool:
        """Whether its signals are an environment's own spaces. Those of a robot, and of LIBERO, have our names."""
        return self.robot is None and "instruction" not in self.observations

    @property
    def period(self) -> int:
        return self.physics_step * self.substeps

    @property
    def duration(self) -> int:
        return self.period * self.steps

    @property
    def dt(self) -> float:
        """The control period in seconds."""
        return self.period / SECOND

    @property
    def sensed(self) -> dict[str, Signal]:
        """The observations that make up `RECENT`, in its order."""
        return {name: s for name, s in self.observations.items() if s.disturbable and s.continuous}

    @property
    def driven(self) -> dict[str, Signal]:
        """The actions that a policy must give. The others keep their `center` unless it gives them too."""
        return {name: signal for name, signal in self.actions.items() if signal.disturbable}

    def flaw_of(self, command: Signals) -> str:
        """Empty if it has every action that it must, each in its shape."""
        for name, signal in self.actions.items():
            if command[name].shape[1:] != signal.shape if name in command else signal.disturbable:
                return f"a command came without a {name} of shape {signal.shape}"
        return ""

    def whole_command(self, actions: Signals, batch: int) -> dict[str, np.ndarray]:
        """Whatever `actions` leave out, such as the gains, keeps its center."""
        return {
            name: actions[name].reshape(batch, *signal.shape).astype(signal.dtype)
            if name in actions
            else np.full((batch, *signal.shape), signal.center, signal.dtype)
            for name, signal in self.actions.items()
        }

    def flat_observation(self, signals: Signals) -> Array:
        """A robot's observations as the one vector that its Gymnasium environment shows."""
        parts = [signals[name] for name, signal in self.observations.items() if signal.continuous]
        return namespace(parts[0]).concatenate([x.reshape(len(x), -1) for x in parts], axis=1)

    def from_flat_action(self, flat: Array) -> dict[str, Array]:
        """A robot's actions from the vector in [-1, 1] that its Gymnasium environment takes."""
        actions, start = {}, 0
        for name, signal in self.driven.items():
            part = flat[:, start : start + signal.size]
            actions[name] = like(signal.center, part) + like(signal.scale, part) * part
            start += signal.size
        return actions


@dataclass(frozen=True, eq=False)
class Control:
    """How a policy drives a robot: its rate, and its pose and gains at rest, in the robot's joint order."""

    rate: float
    pose: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
