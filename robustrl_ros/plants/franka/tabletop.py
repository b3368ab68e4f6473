"""`franka/pick` with several cubes, an instruction that names one, and cameras."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Control, camera_signal
from robustrl_ros.core.seeds import generator
from robustrl_ros.plants.base import Values
from robustrl_ros.plants.franka.arm import FINGERS, ArmMotors
from robustrl_ros.plants.franka.expert import UP
from robustrl_ros.plants.franka.pick import PLACES, RESTING, PickScene
from robustrl_ros.plants.franka.wordings import COLOURS
from robustrl_ros.plants.robot import Motors
from robustrl_ros.simulators.cameras import Cameras, add_pattern, scene_parameters

if TYPE_CHECKING:
    from robustrl_ros.plants.franka.pick import Pick

APART = 0.1  # m between the cubes' middles, which leaves room for an open finger
MOUNTS = {  # the body, the position on it, the image's right and up, and the vertical field of view in degrees
    "scene": ("world", (0.98, 0, 0.56), (0, 1, 0, -0.75, 0, 0.661), 42),
    "wrist": ("fr3_hand", (0.065, 0, 0.03), (0, 1, 0, 0.94, 0, 0.342), 80),
}
_PROP_SHAPES = (mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtGeom.mjGEOM_BOX)
_PROP_COLOURS = ((0.95, 0.55, 0.1), (0.95, 0.6, 0.7), (0.4, 0.25, 0.1), (0.1, 0.8, 0.8), (1, 1, 1), (0.1, 0.1, 0.1))


class _Seen(ArmMotors):
    instruction: str
    props: list[tuple[Any, ...]]

    def _set_light(self, value: np.ndarray) -> None:
        """`Cameras` reads it."""

    _set_texture = _set_distractors = _set_camera_position = _set_camera_turn = _set_light


class Tabletop(PickScene):
    """The body `object` is always the cube that is named, so scores and shifts mean what they do with one cube."""

    physics_class = _Seen
    task: Pick
    running: list[Any]

    def __init__(self, task: Pick, control: Control | None) -> None:
        self._sizes = task.camera_sizes()
        self._cubes = ["object", *(f"object_{n + 1}" for n in range(1, task.objects or 1))]
        super().__init__(task, control)
        images = {name: camera_signal(*size, math.radians(MOUNTS[name][3])) for name, size in self._sizes.items()}
        observations = {**self.interface.observations, **images, "instruction": INSTRUCTION}
        self.interface = dataclasses.replace(self.interface, observations=observations)
        self.parameters.update(scene_parameters(tuple(images)) if images else {})
        self._every = max(round(self.control.rate / (task.camera_rate or self.control.rate)), 1)
        self._cameras: Cameras | None = None

    def furnish(self, spec: mujoco.MjSpec) -> None:
        for index, name in enumerate(self._cubes[1:]):
            body = spec.worldbody.add_body(name=name, pos=[0.5, APART * (index + 1), RESTING])
            body.add_freejoint()
            body.add_geom(spec.find_default("scene"), size=[RESTING] * 3, mass=0.1, contype=4)
        for name, (body, position, axes, view) in MOUNTS.items():
            spec.body(body).add_camera(name=name, pos=position, xyaxes=axes, fovy=view)
        add_pattern(spec)

    def lay_out(self, physics: Motors, random: np.random.Generator, moved: np.ndarray) -> None:
        assert isinstance(physics, _Seen)
        count = len(self._cubes)
        places = random.uniform(*PLACES, (count, 3))
        while (np.linalg.norm(places - places[:, None], axis=2) + np.eye(count)).min() < APART:
            places = random.uniform(*PLACES, (count, 3))
        headings = rotations.from_vector(random.uniform(-np.pi, np.pi, (count, 1)) * UP)
        colours, target, physics.instruction = self.task.choose_cubes(random)
        places[target] += moved
        order = [target, *(index for index in range(count) if index != target)]
        physics.qpos[FINGERS.stop :] = np.concatenate([places, headings], axis=1)[order].ravel()
        for name, index in zip(self._cubes, order, strict=True):
            physics.model.geom_rgba[physics.model.body(name).geomadr[0]] = (*COLOURS[colours[index]], 1)
        wanted = round(physics.value("distractors").item()) if self._sizes else 0
        physics.props = _props(generator(self.seeds[self.running.index(physics)], "distractors"), wanted, places)

    def see(self, scene: np.ndarray, anchor: np.ndarray) -> dict[str, np.ndarray]:
        return super().see(scene[:, :7], anchor)

    def warm_up(self) -> None:
        if self._sizes and self._cameras is None:
            self._cameras = Cameras(self.layout.model, self._sizes)

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        self._steps = 0
        return super().reset(seeds, values) | self._look()

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        self._steps += 1
        return super().step(controls, substeps, values) | self._look()

    def _look(self) -> dict[str, np.ndarray]:
        """Between a camera's frames, the last one stands."""
        if self._steps % self._every == 0:
            self.state.update(self.pictures(), instruction=np.array([physics.instruction for physics in self.running]))
        return self.state

    def pictures(self) -> dict[str, np.ndarray]:
        self.warm_up()
        episodes = zip(self.running, self.seeds, strict=True)
        shots = [self._cameras.shoot(physics, seed, physics.props) for physics, seed in episodes if self._cameras]
        return {name: np.stack([shot[name] for shot in shots]) for name in self._sizes}

    def instruction_of(self, seed: int) -> str:
        """It draws nothing, so hardware needs no GL."""
        super().reset([seed], {})
        return str(self.running[0].instruction)

    def close(self) -> None:
        super().close()
        if self._cameras:
            self._cameras.close()
            self._cameras = None


def _props(random: np.random.Generator, count: int, cubes: np.ndarray) -> list[tuple[Any, ...]]:
    """Things that are only seen, in colours that no instruction names. A larger count adds to a smaller one's."""
    props: list[tuple[Any, ...]] = []
    while len(props) < count:
        size = random.uniform(0.012, 0.025)
        place = np.array([*random.uniform((0.33, -0.27), (0.67, 0.27)), size])
        shape, colour = _PROP_SHAPES[random.integers(3)], _PROP_COLOURS[random.integers(len(_PROP_COLOURS))]
        if np.linalg.norm(cubes - place, axis=1).min() > 0.065:
            props.append((shape, np.full(3, size), place, np.eye(3).ravel(), np.array([*colour, 1], dtype=np.float32)))
    return props
