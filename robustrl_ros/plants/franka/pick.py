"""`franka/pick`: lift a cube off the table, and hold it."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import Seconds
from robustrl_ros.plants.base import register_task
from robustrl_ros.plants.franka.arm import FINGERS, ORIENTATION, POSITION, Arm
from robustrl_ros.plants.franka.expert import DOWN, UP, Expert, length, ramp, turn_to
from robustrl_ros.plants.franka.task import SHARED_METRICS, ArmTask, distance
from robustrl_ros.plants.robot import Motors

RESTING = 0.02  # m, the height of the cube's middle on the table
PLACES = ((0.4, -0.2, RESTING), (0.6, 0.2, RESTING))  # the corners of the area that it is put in
LIFTED = 0.10  # m
IN_HAND = 0.05  # m from the tool point: a cube that was knocked into the air does not count

CARRY_TO = np.array([0.5, 0.0, 0.22])
HOVER = 0.1  # m above the cube, until the hand is lined up and open


def _lift(signals: Signals) -> np.ndarray:
    return signals["object_position"][:, 2] - RESTING


class PickScene(Arm):
    observations: ClassVar = {"object_position": POSITION, "object_orientation": ORIENTATION}
    movable = "object"

    def lay_out(self, physics: Motors, random: np.random.Generator, moved: np.ndarray) -> None:
        position, heading = random.uniform(*PLACES) + moved, random.uniform(-np.pi, np.pi)
        physics.qpos[FINGERS.stop :] = *position, *rotations.from_vector(heading * UP)

    def see(self, scene: np.ndarray, anchor: np.ndarray) -> dict[str, np.ndarray]:
        return {"object_position": scene[:, :3], "object_orientation": scene[:, 3:]}

    def progress(self, signals: Signals) -> np.ndarray:
        gap = distance(signals, "object_position")
        return 0.25 * np.exp(-gap / 0.1) + 0.75 * np.clip(_lift(signals) / LIFTED, 0, 1) * (gap < IN_HAND)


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


@register_task("franka/pick")
class Pick(ArmTask):
    """End with a cube in the hand, more than 0.10 m off the table."""

    scene = "pick.xml"
    plant_class = PickScene
    expert_class = PickExpert
    metrics: ClassVar = {"lift": "m", **SHARED_METRICS}

    duration: Seconds = 6.0

    def achieved(self, signals: Signals) -> np.ndarray:
        return (_lift(signals) > LIFTED) & (distance(signals, "object_position") < IN_HAND)

    def measure(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"lift": _lift(signals)}
