"""Between the harness's signals and a VLA's own images, state and actions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.pictures import resized
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot

_READS = {"joint_velocity": "joint_velocity", **dict.fromkeys(("gripper", "gripper_width", "fingers"), "gripper_width")}


class Request(NamedTuple):
    """All that a back end is ever told, batch first and under the card's keys."""

    images: dict[str, np.ndarray]  # uint8 (batch, height, width, 3)
    state: dict[str, np.ndarray]  # float32 (batch, values)
    prompts: list[str]
    seeds: list[int]  # for a network that draws noise: one for each episode and chunk

    def row(self, index: int) -> Request:
        at = slice(index, index + 1)
        images, state = ({key: x[at] for key, x in part.items()} for part in (self.images, self.state))
        return Request(images, state, self.prompts[at], self.seeds[at])


def to_quaternion(values: np.ndarray, form: str) -> np.ndarray:
    """Euler angles are roll, pitch and yaw: about the fixed x, y and z in turn."""
    if form == "euler":
        roll, pitch, yaw = (rotations.from_vector(values * axis) for axis in np.eye(3))
        return rotations.multiply(yaw, rotations.multiply(pitch, roll))
    if form.startswith("quaternion"):
        return rotations.normalised(np.roll(values, int(form == "quaternion_xyzw"), axis=-1))
    return rotations.from_vector(values if form == "axis_angle" else np.zeros((len(values), 3)))


def from_quaternion(q: np.ndarray, form: str) -> np.ndarray:
    """The sign is the one with x ≥ 0, so a hand that points down has no jump in its quaternion or its axis-angle."""
    q = np.where(q[:, 1:2] < 0, -q, q)
    w, x, y, z = q.T
    if form == "euler":
        roll, yaw = (np.arctan2(2 * (w * a + y * b), 1 - 2 * (a * a + y * y)) for a, b in ((x, z), (z, x)))
        return np.stack([roll, np.arcsin(np.clip(2 * (w * y - z * x), -1, 1)), yaw], axis=1)
    if form == "axis_angle":
        sine = np.linalg.norm(q[:, 1:], axis=1, keepdims=True)
        return q[:, 1:] * 2 * np.arctan2(sine, q[:, :1]) / np.maximum(sine, 1e-12)
    return np.roll(q, -int(form == "quaternion_xyzw"), axis=1)


def _turn(q: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return rotations.to_body(rotations.inverse(q), vector)


def _lead(card: VlaCard, damping: float) -> np.ndarray | None:
    """By how much each joint's target must lead it for the arm to move as the one that the policy was trained on.

    A target that is set `d` ahead of a joint every `T` seconds moves it at `d / (τ + T / 2)`, where `τ` is the
    controller's damping over its stiffness. So a delta means a speed, and that speed differs between controllers.
    """
    action, control, half = card.action, card.control(), 0.5 / card.rate
    if not action.from_measured or (action.time_constant is None and action.kind == "delta"):
        return None
    theirs = half if action.time_constant is None else np.array(action.time_constant)  # a velocity is reached in full
    lead: np.ndarray = ((control.kd + damping) / control.kp + half) / (theirs + half)
    return lead


class Conventions:
    def __init__(self, card: VlaCard) -> None:
        self.card, self.rest = card, card.control().pose
        self._base = np.array([card.world.position]), to_quaternion(np.array([card.world.euler]), "euler")
        self._scale = np.array(card.action.scale) / (card.rate if card.action.kind == "velocity" else 1)
        arm = load_robot(card.robot)
        assert arm.gripper
        self._arm, self._open = Kinematics(arm), arm.gripper.width
        self._lead = _lead(card, self._arm.tool.damping)
        terms = {_READS.get(term, "joint_position") for terms in card.state.values() for term in terms}
        self.reads = frozenset({"joint_position", "instruction", *terms, *(x.camera for x in card.images.values())})

    def request(self, signals: Signals, seeds: list[int]) -> Request:
        images = {}
        for key, wanted in self.card.images.items():
            frames = signals[wanted.camera][:, :: -1 if wanted.flip else 1, :: -1 if wanted.mirror else 1]
            images[key] = np.stack([resized(frame, wanted.size, wanted.fit) for frame in frames])
        pose = self._pose(signals["joint_position"])
        state = {
            key: np.concatenate([self._term(term, signals, *pose) for term in terms], axis=1, dtype=np.float32)
            for key, terms in self.card.state.items()
        }
        return Request(images, state, [str(text) for text in signals["instruction"]], seeds)

    def _pose(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tool's, in the policy's world."""
        (position, orientation), (place, heading) = self._arm.tool_pose(joints), self._base
        return place + _turn(heading, position), rotations.multiply(heading, orientation)

    def _term(self, term: str, signals: Signals, position: np.ndarray, orientation: np.ndarray) -> np.ndarray:
        if term.startswith("tool_"):
            return position if term == "tool_position" else from_quaternion(orientation, term.removeprefix("tool_"))
        x, gripper = signals[_READS.get(term, term)], self.card.gripper
        if term == "gripper":
            return gripper.closed + (gripper.open - gripper.closed) * np.clip(x / self._open, 0, 1)
        return x * (0.5, -0.5) if term == "fingers" else x

    def target(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The joints for one action. Its origins: the joints now, the last target, and those it was planned at."""
        joints = self._joints(action, measured, last, observed)
        joints = joints if self._lead is None else measured + self._lead * (joints - measured)
        return np.clip(joints, self._arm.low, self._arm.high)

    def _joints(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        space, (place, heading) = self.card.action, self._base
        x = (action[:, :-1] if space.clip is None else np.clip(action[:, :-1], -space.clip, space.clip)) * self._scale
        origin = {"target": last, "observed": observed}.get(space.origin or "", measured)
        if space.space == "joint":
            return np.asarray(x if space.kind == "absolute" else origin + x)
        position, orientation = x[:, :3], to_quaternion(x[:, 3:], space.rotation)
        if space.kind != "absolute":
            start, facing = self._pose(origin)
            if space.frame == "tool":
                position, orientation = start + _turn(facing, position), rotations.multiply(facing, orientation)
            else:
                position, orientation = start + position, rotations.multiply(orientation, facing)
        if space.rotation == "none":
            orientation = self._pose(self.rest[None])[1]
        position = rotations.to_body(heading, position - place)
        return self._arm.solve(position, rotations.multiply(rotations.inverse(heading), orientation), last, self.rest)
