"""`pick`: lift a cube off the table, and hold it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, model_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Signal
from robustrl_ros.core.options import one_of
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.core.pictures import Instruction
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.units import Seconds
from robustrl_ros.simulators.base import Prop, Scene, Start
from robustrl_ros.tasks.arm import SHARED_METRICS, ScriptedArmTask, distance
from robustrl_ros.tasks.base import register_task
from robustrl_ros.tasks.cameras import WithCameras
from robustrl_ros.tasks.expert import DOWN, UP, Expert, length, ramp, turn_to
from robustrl_ros.tasks.signals import ORIENTATION, POSITION
from robustrl_ros.tasks.wordings import COLOURS, WORDINGS

RESTING = 0.02  # m, the height of the cube's middle on the table
PLACES = ((0.4, -0.2, RESTING), (0.6, 0.2, RESTING))  # the corners of the area that it is put in
LIFTED = 0.10  # m
IN_HAND = 0.05  # m from the tool point: a cube that was knocked into the air does not count
APART = 0.1  # m between the cubes' middles, which leaves room for an open finger

_PROP_COLOURS = ((0.95, 0.55, 0.1), (0.95, 0.6, 0.7), (0.4, 0.25, 0.1), (0.1, 0.8, 0.8), (1, 1, 1), (0.1, 0.1, 0.1))

CARRY_TO = np.array([0.5, 0.0, 0.22])
HOVER = 0.1  # m above the cube, until the hand is lined up and open


def _lift(signals: Signals) -> np.ndarray:
    return signals["object_position"][:, 2] - RESTING


def _distractors(random: np.random.Generator, count: int, cubes: np.ndarray) -> list[Prop]:
    """In colours that no instruction names. A larger count adds to a smaller one's."""
    props: list[Prop] = []
    while len(props) < count:
        size = random.uniform(0.012, 0.025)
        place = np.array([*random.uniform((0.33, -0.27), (0.67, 0.27)), size])
        shape, colour = ("sphere", "cylinder", "box")[random.integers(3)], random.integers(len(_PROP_COLOURS))
        if np.linalg.norm(cubes - place, axis=1).min() > 0.065:
            props.append(Prop(shape, size, place, _PROP_COLOURS[colour]))
    return props


def _heading(orientation: np.ndarray) -> np.ndarray:
    """Of a cube's upright faces, to within a quarter turn, whichever face it lies on."""
    axes = rotations.to_body(rotations.inverse(orientation)[:, None], np.eye(3))
    return np.angle(((axes[..., 0] + 1j * axes[..., 1]) ** 4).sum(axis=1, keepdims=True)) / 4


class PickExpert(Expert):
    reads = ("gripper_width", "object_position", "object_orientation")

    def aim(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        gap, width = signals["object_position"] - signals["tool_position"], signals["gripper_width"]
        below, aside, turn = -gap[:, 2:], length(gap[:, :2]), turn_to(DOWN, signals)
        skew = _heading(signals["object_orientation"]) - _heading(signals["tool_orientation"])
        turn[:, 2:] = (skew + np.pi / 4) % (np.pi / 2) - np.pi / 4
        around = (below < 0.014) & (aside < 0.02)  # the cube is between the fingers
        unready = np.maximum(
            np.maximum(ramp(aside, 0.012, 0.05), ramp(length(turn), 0.15, 0.5)), ramp(width, 0.07, 0.05)
        )
        approach = gap + UP * HOVER * unready * ~around
        held = around * ramp(width, 0.046, 0.041)
        carry = CARRY_TO - signals["object_position"]
        carry[:, :2] *= ramp(_lift(signals), 0.01, 0.08)[:, None]  # up first, so that it does not drag
        return held * carry + (1 - held) * approach, turn, around


@register_task("pick")
class Pick(WithCameras, ScriptedArmTask):
    """End with a cube in the hand, more than 0.10 m off the table. With several, the one that is named."""

    scene_name = "pick"
    bodies = ("object",)
    movable = "object"
    expert_class = PickExpert
    metrics: ClassVar[dict[str, str]] = {"lift": "m", **SHARED_METRICS}

    duration: Seconds = 6.0
    # With none of these and no cameras, there is one cube and no instruction. A VLA's card fills in `objects`.
    objects: int | None = Field(None, ge=1, le=4)
    colours: list[Annotated[str, one_of("colour", *COLOURS)]] | None = None  # to draw the cubes' from
    target: int | None = Field(None, ge=0)  # which of a layout's cubes is named: the first
    wordings: Annotated[str, one_of("wordings", *WORDINGS)] | None = None  # unseen
    instruction: Instruction | None = None  # in their place: with a colour in it, or `{colour}`

    @model_validator(mode="after")
    def _names_one_cube(self) -> Pick:
        if self.colours is not None and len(set(self.colours)) < max(len(self.colours), self.objects or 1):
            raise InputError("give at least as many as there are `objects`, and none twice", "colours")
        if self.instruction is not None:
            if self.wordings:
                raise InputError("give `instruction` or `wordings`, not both", "instruction")
            if len(self._named()) + ("{colour}" in self.instruction) != 1:
                choices = ", ".join(self.colours or COLOURS)
                raise InputError(f"it must name one cube, by {{colour}} or by one of {choices}", "instruction")
            if self._named() and self.target is not None:
                raise InputError("the instruction names a colour already; write {colour} in its place", "target")
        return self

    def _named(self) -> list[str]:
        words = re.findall(r"\w+", (self.instruction or "").lower())
        return [colour for colour in self.colours or COLOURS if colour in words]

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        self.objects = self.objects or min(3, len(self.colours or COLOURS))
        super().serve(cameras)

    def _has_instruction(self) -> bool:
        return any(
            getattr(self, name) is not None for name in Pick.model_fields.keys() - ScriptedArmTask.model_fields.keys()
        )

    def _cubes(self) -> list[str]:
        """The body `object` is always the cube that is named, so scores and shifts mean what they do with one cube."""
        return ["object", *(f"object_{n + 1}" for n in range(1, self.objects or 1))]

    def scene(self) -> Scene:
        if (self.target or 0) >= (self.objects or 1):
            raise InputError(f"the cubes are numbered 0 to {(self.objects or 1) - 1}; raise `objects`", "target")
        copies = {name: ("object", (0.5, APART * n, RESTING)) for n, name in enumerate(self._cubes()[1:], 1)}
        return self.with_cameras(dataclasses.replace(super().scene(), copies=copies))

    def parameters(self) -> dict[str, Parameter]:
        return super().parameters() | (
            {"distractors": scalar(0, least=0.0, at_reset_only=True)} if self.cameras else {}
        )

    def observations(self) -> dict[str, Signal]:
        words = {"instruction": INSTRUCTION} if self._has_instruction() else {}
        return {"object_position": POSITION, "object_orientation": ORIENTATION, **self.images(), **words}

    def object_poses(self) -> dict[str, tuple[str, str | None]]:
        return {"object": ("object_position", "object_orientation")} | super().object_poses()

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        start = super().reset(random, seed, episode, values)
        if "distractors" in values:
            cubes = np.array([pose[:3] for pose in start.poses.values()])
            start.props = _distractors(generator(seed, "distractors"), round(values["distractors"].item()), cubes)
        return start

    def lay_out(self, start: Start, random: np.random.Generator, moved: np.ndarray) -> None:
        count, target = self.objects or 1, 0
        places = random.uniform(*PLACES, (count, 3))
        while (np.linalg.norm(places - places[:, None], axis=2) + np.eye(count)).min() < APART:
            places = random.uniform(*PLACES, (count, 3))
        headings = rotations.from_vector(random.uniform(-np.pi, np.pi, (count, 1)) * UP)
        colours: list[str] = []
        if self._has_instruction():
            colours, target, start.given["instruction"] = self._choose_cubes(random)
        places[target] += moved
        order = dict(zip(self._cubes(), [target, *(i for i in range(count) if i != target)], strict=True))
        start.poses = {name: np.concatenate([places[index], headings[index]]) for name, index in order.items()}
        start.colours = {name: COLOURS[colours[index]] for name, index in order.items() if colours}

    def _choose_cubes(self, random: np.random.Generator) -> tuple[list[str], int, str]:
        """A layout's colours, the index of the cube that is named, and the words."""
        colours = random.permutation(self.colours or list(COLOURS))[: self.objects or 1].tolist()
        target, wordings = self.target or 0, WORDINGS[self.wordings or "unseen"]
        for named in self._named():
            target = colours.index(named) if named in colours else 0
            colours[target] = named
        wording = self.instruction or wordings[random.integers(len(wordings))]
        return colours, target, wording.replace("{colour}", colours[target])

    def reward(self, signals: Signals) -> np.ndarray:
        gap = distance(signals, "object_position")
        return 0.25 * np.exp(-gap / 0.1) + 0.75 * np.clip(_lift(signals) / LIFTED, 0, 1) * (gap < IN_HAND)

    def achieved(self, signals: Signals) -> np.ndarray:
        return (_lift(signals) > LIFTED) & (distance(signals, "object_position") < IN_HAND)

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"lift": _lift(signals)}
