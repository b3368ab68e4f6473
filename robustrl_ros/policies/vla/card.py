"""A VLA's card: which of its keys takes which camera and state, and what its actions mean."""

from __future__ import annotations

import dataclasses
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.interface import Control
from robustrl_ros.core.options import Options, one_of, one_or_many
from robustrl_ros.core.pictures import Fit, Size
from robustrl_ros.core.units import Seconds, measured_in, parse
from robustrl_ros.policies.card import Angle, CardHeader, Gains, short_for
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.robot_file import bundled_robots, load_robot

MEASURED = "measured"
MAX_HORIZON = 1000
ROTATIONS = {"axis_angle": 3, "euler": 3, "quaternion": 4, "quaternion_xyzw": 4, "none": 0}
TERMS = {
    "joint_position": 7, "joint_velocity": 7, "gripper": 1, "gripper_width": 1, "fingers": 2, "tool_position": 3,
    **{f"tool_{name}": width for name, width in ROTATIONS.items() if width},
}  # fmt: skip

Metres = Annotated[float, measured_in("m")]
Terms = Annotated[list[Annotated[str, one_of("term", *TERMS)]], one_or_many, Field(min_length=1, max_length=50)]


def default_arm() -> Robot:
    """The bundled robot that VLAs are trained on, and that a card means where it names none."""
    return next(robot for robot in bundled_robots() if "pick" in robot.scenes)


class ImageInput(Options):
    camera: str
    size: Size = (224, 224)
    fit: Fit = "pad"
    mirror: bool = False  # left for right
    flip: bool = False  # top for bottom; with `mirror`, half a turn


class ActionSpace(Options):
    """An action is the joints, or the tool's position and `rotation`; then the gripper."""

    space: Annotated[str, one_of("space", "joint", "tool")]
    kind: Annotated[str, one_of("kind", "absolute", "delta", "velocity")]
    origin: Annotated[str, one_of("origin", "measured", "target", "observed")] | None = None  # measured
    frame: Annotated[str, one_of("frame", "world", "tool")] = "world"
    rotation: Annotated[str, one_of("rotation", *ROTATIONS)] = "axis_angle"
    clip: float | None = Field(None, gt=0)  # of the output, before `scale`
    scale: Annotated[list[float], one_or_many] = Field([1.0])
    # Damping over stiffness, of the controller that it was trained with: one for all joints, or one for each.
    time_constant: Annotated[list[Annotated[Seconds, Field(ge=0, le=10)]], one_or_many] | None = None

    @property
    def from_measured(self) -> bool:
        return self.kind != "absolute" and self.origin in (None, "measured")

    @property
    def width(self) -> int:
        return (7 if self.space == "joint" else 3 + ROTATIONS[self.rotation]) + 1

    def clipped(self, action: np.ndarray) -> np.ndarray:
        """Without the gripper."""
        return action[:, :-1] if self.clip is None else np.clip(action[:, :-1], -self.clip, self.clip)

    @model_validator(mode="after")
    def _consistent(self) -> ActionSpace:
        if len(self.scale) not in (1, self.width - 1):
            raise InputError(f"expected one value or {self.width - 1}, not {len(self.scale)}", "scale")
        if self.time_constant is not None and not self.from_measured:
            raise InputError("this goes with a delta or a velocity from `origin: measured`", "time_constant")
        if self.time_constant is not None and len(self.time_constant) not in (1, 7):
            raise InputError(f"expected one value or 7, not {len(self.time_constant)}", "time_constant")
        if self.space == "joint" and (self.frame, self.rotation) != ("world", "axis_angle"):
            raise InputError("`frame` and `rotation` go with `space: tool`", "space")
        if self.kind == "absolute" and (self.origin or self.frame == "tool"):
            raise InputError("an absolute action takes neither an `origin` nor `frame: tool`", "kind")
        if self.kind == "velocity" and (self.origin == "observed" or ROTATIONS[self.rotation] == 4):
            raise InputError("a velocity takes neither `origin: observed` nor a quaternion", "kind")
        return self


class Gripper(Options):
    """The values that mean open and closed, in the action and in the term `gripper`."""

    open: float = 0.0
    closed: float = 1.0
    binary: bool = True  # it closes past the middle, which is all that a real hand may be told

    @model_validator(mode="after")
    def _distinct(self) -> Gripper:
        if self.open == self.closed:
            raise InputError("must differ from `open`", "closed")
        return self

    def closure(self, value: np.ndarray) -> np.ndarray:
        """From 0 for open to 1 for closed."""
        share = np.clip((value - self.open) / (self.closed - self.open), 0, 1)
        return (share > 0.5).astype(float) if self.binary else share


class World(Options):
    """Where the robot's base stands in the frame that the policy knows."""

    position: tuple[Metres, Metres, Metres] = (0.0, 0.0, 0.0)
    euler: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)


def _latency(typed: object) -> object:
    if str(typed).strip().lower() == MEASURED:
        return MEASURED
    try:
        seconds = parse(typed, "s").value
    except InputError:
        seconds = -1.0
    if not 0 <= seconds <= 60:
        raise InputError(f"expected `measured`, or a time from 0 to 60 s such as 120 ms, not {str(typed)[:80]!r}")
    return seconds


class Chunks(Options):
    steps: int = Field(5, ge=1, le=MAX_HORIZON)  # the actions to run before asking again
    mode: Annotated[str, one_of("mode", "async", "sync")] = "async"
    latency: Annotated[float | str, BeforeValidator(_latency)] = 0.0  # charged to a lockstep clock
    replay: str | None = None  # a results folder, whose recorded times take the place of `latency`
    max_age: Seconds = Field(5.0, gt=0)  # in real time, a chunk that took longer than this is thrown away


class VlaCard(CardHeader):
    robot: str = Field(default_factory=lambda: default_arm().reference)
    rate: Annotated[float, measured_in("Hz"), Field(ge=1, le=500)]
    default_pose: list[Angle] | None = Field(None, min_length=7, max_length=7)
    kp: Gains | None = None
    kd: Gains | None = None
    backend: dict[str, Any]
    images: dict[str, Annotated[ImageInput, short_for("camera")]] = Field(min_length=1, max_length=8)
    state: dict[str, Terms] = Field({}, max_length=16)
    prompt: str = "prompt"  # the instruction's key
    action: ActionSpace
    gripper: Gripper = Gripper()
    world: World = World()
    chunks: Chunks = Chunks()

    @model_validator(mode="after")
    def _consistent(self) -> VlaCard:
        with within("robot"):
            if not (arm := load_robot(self.robot)).gripper or len(arm.joints) != 7:
                raise InputError(f"a VLA drives an arm with 7 joints and a `gripper`, which {arm.name} is not")
        self.robot, (low, high) = arm.reference, arm.column("range").T
        keys = [*self.images, *self.state, self.prompt]
        for key in {key for key in keys if keys.count(key) > 1}:
            raise InputError(f"the key {key} is used twice among `images`, `state` and `prompt`")
        for name in ("kp", "kd"):
            if (gains := getattr(self, name)) is not None and len(gains) not in (1, 7):
                raise InputError(f"expected one value, or one for each of 7 joints, not {len(gains)}", name)
        if (self.action.time_constant or self.action.kind == "velocity") and self.kp and min(self.kp) <= 0:
            raise InputError("must be above 0, for the arm to follow these actions", "kp")
        if self.default_pose and (np.clip(self.default_pose, low, high) != self.default_pose).any():
            raise InputError(f"it must lie between {low.tolist()} and {high.tolist()} rad", "default_pose")
        return self

    def control(self) -> Control:
        own = {"pose": self.default_pose, "kp": self.kp, "kd": self.kd}
        given: dict[str, Any] = {name: np.resize(np.array(x, dtype=float), 7) for name, x in own.items() if x}
        return dataclasses.replace(load_robot(self.robot).rest, rate=self.rate, **given)
