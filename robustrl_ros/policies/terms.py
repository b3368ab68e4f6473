"""The terms from which a card builds its network's input. Each is written once, for NumPy and torch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options, one_of, one_or_many
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.state import State
from robustrl_ros.core.units import measured_in
from robustrl_ros.robots.description import Robot

MAX_HISTORY = 1000
Numbers = Annotated[list[float], one_or_many, Field(min_length=1)]
UNLIMITED = 1e9


def _finite(bound: object) -> object:
    return math.copysign(UNLIMITED, bound) if isinstance(bound, float) and math.isinf(bound) else bound


Limit = Annotated[float, BeforeValidator(_finite)]
"""A bound, where `.inf` stands for none."""
Clip = Annotated[list[Limit], one_or_many, Field(min_length=1, max_length=2)]
"""One number for ± it, or [low, high]."""


def bounds(clip: list[float]) -> tuple[float, float]:
    low, high = (-clip[0], clip[0]) if len(clip) == 1 else clip
    if low >= high:
        raise InputError(f"expected a positive number or [low, high], not {clip}")
    return low, high


@dataclass(frozen=True)
class Wiring:
    """How a card's joints lie among the robot's."""

    robot: Robot
    interface: Interface
    joints: list[int]  # the robot's index of each of the card's joints
    pose: np.ndarray  # the default pose, in the robot's order
    outputs: tuple[str, ...]  # a name for each of the network's outputs


class Term(Options):
    """A subclass names the signals that it `reads`, and writes `value`. It is clipped, then scaled, then stacked."""

    also_valid = ("term",)
    reads: ClassVar[tuple[str, ...]] = ()

    scale: Numbers = Field([1.0])
    clip: Clip | None = None
    history: int = Field(1, ge=1, le=MAX_HISTORY)  # frames, oldest first, filled with the first at the start

    _wiring: Wiring

    @field_validator("clip")
    @classmethod
    def _ordered(cls, clip: list[float]) -> list[float]:
        return list(bounds(clip))

    def wire(self, wiring: Wiring) -> None:
        self._wiring = wiring

    def needs(self) -> tuple[str, ...]:
        return self.reads

    def labels(self) -> tuple[str, ...]:
        """A name for each element, where they have names."""
        return self._wiring.interface.observations[self.needs()[0]].labels if self.needs() else ()

    def value(self, signals: Signals, state: State) -> Array:
        """Of shape (batch, elements). `state` is the policy's."""
        return signals[self.needs()[0]]


TERMS: Registry[type[Term]] = Registry("term")
register_term = TERMS.register


@register_term("base_linear_velocity")
class BaseLinearVelocity(Term):
    """The velocity of the base's IMU, in its own frame. A real robot may not report it."""

    reads = ("linear_velocity",)


@register_term("base_angular_velocity")
class BaseAngularVelocity(Term):
    """The base's gyroscope."""

    reads = ("angular_velocity",)


@register_term("projected_gravity")
class ProjectedGravity(Term):
    """The unit vector that points down, in the base's frame."""

    reads = ("orientation",)

    def labels(self) -> tuple[str, ...]:
        return ("x", "y", "z")

    def value(self, signals: Signals, state: State) -> Array:
        return rotations.down(signals["orientation"])


@register_term("command")
class Command(Term):
    """The commanded forward, leftward and yaw velocity."""

    reads = ("command",)


class JointTerm(Term):
    joints: list[str] | None = Field(None, min_length=1)  # by default, the card's

    _columns: list[int]

    def wire(self, wiring: Wiring) -> None:
        super().wire(wiring)
        with within("joints"):
            order = list(wiring.robot.joints)
            self._columns = [order.index(wiring.robot.joint(j)) for j in self.joints] if self.joints else wiring.joints

    def labels(self) -> tuple[str, ...]:
        return tuple(list(self._wiring.robot.joints)[column] for column in self._columns)

    def value(self, signals: Signals, state: State) -> Array:
        return signals[self.reads[0]][:, self._columns]


@register_term("joint_position")
class JointPosition(JointTerm):
    """Joint angles, less the default pose unless `absolute`."""

    reads = ("joint_position",)

    absolute: bool = False

    def value(self, signals: Signals, state: State) -> Array:
        x = super().value(signals, state)
        return x if self.absolute else x - like(self._wiring.pose[self._columns], x)


@register_term("joint_velocity")
class JointVelocity(JointTerm):
    """Joint speeds."""

    reads = ("joint_velocity",)


@register_term("last_action")
class LastAction(Term):
    """The network's previous output, before its clip and scale; zero at first."""

    def labels(self) -> tuple[str, ...]:
        return self._wiring.outputs

    def value(self, signals: Signals, state: State) -> Array:
        if "last_action" in state:
            return state["last_action"]
        return like(np.zeros((len(signals["time"]), len(self._wiring.outputs))), signals["time"])


@register_term("clock")
class Clock(Term):
    """`function`(2π (`frequency` · t + offset)) for each of `offsets`."""

    function: Annotated[str, one_of("function", "sin", "cos")]
    frequency: Annotated[float, measured_in("Hz")]
    offsets: Numbers = Field([0.0])
    zero_below: float = Field(0.0, ge=0)  # every element is zero while the command's norm is under this

    def needs(self) -> tuple[str, ...]:
        return ("command",) if self.zero_below else ()

    def labels(self) -> tuple[str, ...]:
        return ()

    def value(self, signals: Signals, state: State) -> Array:
        time = signals["time"][:, None]
        x = getattr(namespace(time), self.function)(2 * math.pi * (self.frequency * time + like(self.offsets, time)))
        if not self.zero_below:
            return x
        standing = (signals["command"] ** 2).sum(1)[:, None] ** 0.5 < self.zero_below
        return x * ~standing


@register_term("signal")
class NamedSignal(Term):
    """Any observation of the plant, by `name`, less the one named by `minus` if that is given."""

    name: str
    minus: str | None = None

    def wire(self, wiring: Wiring) -> None:
        super().wire(wiring)
        signals = wiring.interface.observations
        with within("name"):
            self.name = choose("signal", self.name, signals)
        with within("minus"):
            alike = [name for name, signal in signals.items() if signal.shape == signals[self.name].shape]
            self.minus = self.minus and choose("signal of that shape", self.minus, alike)

    def needs(self) -> tuple[str, ...]:
        return (self.name, self.minus) if self.minus else (self.name,)

    def value(self, signals: Signals, state: State) -> Array:
        x = signals[self.name] - signals[self.minus] if self.minus else signals[self.name]
        return x.reshape(len(x), -1)
