"""Between the harness's signals and a VLA's own images, state and actions."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.pictures import resized
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot

_OF_THE_HAND = ("gripper", "gripper_width", "fingers")
LIBERO_RATE, LIBERO_TIME_CONSTANT = 20, 0.21  # Hz, and s
LIBERO_SCALE = (0.05, 0.05, 0.05, 0.5, 0.5, 0.5)  # m and rad, for an action of 1

Pose = tuple[np.ndarray, np.ndarray]


class Request(NamedTuple):
    """All that a back end is ever told, batch first and under the card's keys."""

    images: dict[str, np.ndarray]  # uint8 (batch, height, width, 3)
    state: dict[str, np.ndarray]  # float32 (batch, values)
    prompts: list[str]
    seeds: list[int]  # for a network that draws noise: one for each episode and chunk
    slots: Sequence[int] = (0,)  # for a server that remembers: each episode's place in its batch
    firsts: Sequence[bool] = (True,)  # and whether the episode begins here

    def row(self, index: int) -> Request:
        at = slice(index, index + 1)
        images, state = ({key: x[at] for key, x in part.items()} for part in (self.images, self.state))
        return Request(images, state, self.prompts[at], self.seeds[at], self.slots[at], self.firsts[at])


def to_quaternion(values: np.ndarray, form: str) -> np.ndarray:
    """Euler angles are roll, pitch and yaw: about the fixed x, y and z in turn."""
    if form == "euler":
        roll, pitch, yaw = (rotations.from_vector(values * axis) for axis in np.eye(3))
        return rotations.multiply(yaw, rotations.multiply(pitch, roll))
    if form.startswith("quaternion"):
        return rotations.normalised(np.roll(values, int(form == "quaternion_xyzw"), axis=-1))
    return rotations.from_vector(values if form == "axis_angle" else np.zeros((len(values), 3)))


def from_quaternion(q: np.ndarray, form: str) -> np.ndarray:
    """The quaternion's sign shows in it, and in its axis-angle."""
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


class Conventions(ABC):
    """A subclass knows where one kind of plant has its state, and what it takes as a command."""

    hand: ClassVar[str]  # the signals from which the fingers and the tool's pose are known
    tool: ClassVar[tuple[str, ...]]

    def __init__(self, card: VlaCard) -> None:
        self.card, self.rest = card, card.control().pose
        gripper = load_robot(card.robot).gripper
        assert gripper
        self._open = gripper.width
        terms = [term for terms in card.state.values() for term in terms]
        sources = (self.tool if x.startswith("tool_") else [self.hand if x in _OF_THE_HAND else x] for x in terms)
        self.reads = frozenset({"instruction", *(x.camera for x in card.images.values())}).union(*sources)

    def request(self, signals: Signals, seeds: list[int]) -> Request:
        images = {}
        for key, wanted in self.card.images.items():
            frames = signals[wanted.camera][:, :: -1 if wanted.flip else 1, :: -1 if wanted.mirror else 1]
            images[key] = np.stack([resized(frame, wanted.size, wanted.fit) for frame in frames])
        pose = functools.cache(lambda: self.tool_pose(signals))
        state = {
            key: np.concatenate([self._term(term, signals, pose) for term in terms], axis=1, dtype=np.float32)
            for key, terms in self.card.state.items()
        }
        return Request(images, state, [str(text) for text in signals["instruction"]], seeds)

    def _term(self, term: str, signals: Signals, pose: Callable[[], Pose]) -> np.ndarray:
        if term.startswith("tool_"):
            return pose()[0] if term == "tool_position" else from_quaternion(pose()[1], term.removeprefix("tool_"))
        if term not in _OF_THE_HAND:
            return signals[term]
        fingers, gripper = self.fingers(signals), self.card.gripper
        width = fingers[:, :1] - fingers[:, 1:]
        if term == "gripper":
            return gripper.closed + (gripper.open - gripper.closed) * np.clip(width / self._open, 0, 1)
        return fingers if term == "fingers" else width

    @abstractmethod
    def tool_pose(self, signals: Signals) -> Pose:
        """In the policy's world."""

    @abstractmethod
    def fingers(self, signals: Signals) -> np.ndarray:
        """Each one's distance from the middle, the second below zero."""

    @abstractmethod
    def holding(self, last: np.ndarray | None, measured: np.ndarray) -> np.ndarray:
        """The target of a step that has no action, from the last one and the joints."""

    @abstractmethod
    def target(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """For one action. Its origins: the joints now, the last target, and the joints that it was planned at."""

    @abstractmethod
    def command(self, target: np.ndarray, closure: np.ndarray) -> Signals: ...


class LiberoConventions(Conventions):
    """LIBERO's own controller follows the tool's deltas, and its own sensors give the tool's pose."""

    hand, tool = "fingers", ("tool_position", "tool_orientation")

    def __init__(self, card: VlaCard) -> None:
        super().__init__(card)
        action = card.action
        stated = (action.space, action.kind, action.from_measured, action.frame, action.rotation, card.rate)
        if stated != ("tool", "delta", True, "world", "axis_angle", LIBERO_RATE):
            raise InputError(
                "LIBERO takes `action: {space: tool, kind: delta}` from the measured pose, in the world's frame and as "
                "axis-angle, at `rate: 20`. The cards openpi_libero and vla_eval_libero show that"
            )
        if card.kp or card.kd or card.default_pose or len(action.time_constant or ()) > 1:
            raise InputError("LIBERO has its own controller; the card may have no gains, pose or times for the joints")
        half = 0.5 / card.rate
        lead = (LIBERO_TIME_CONSTANT + half) / (action.time_constant[0] + half) if action.time_constant else 1.0
        self._scale = np.array(action.scale) / LIBERO_SCALE * lead

    def tool_pose(self, signals: Signals) -> Pose:
        return signals["tool_position"], signals["tool_orientation"]

    def fingers(self, signals: Signals) -> np.ndarray:
        return signals["fingers"]

    def holding(self, last: np.ndarray | None, measured: np.ndarray) -> np.ndarray:
        return np.zeros((len(measured), len(LIBERO_SCALE)))

    def target(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return self.card.action.clipped(action) * self._scale

    def command(self, target: np.ndarray, closure: np.ndarray) -> Signals:
        return {"action": np.concatenate([target, 2 * closure - 1], axis=1)}


class ArmConventions(Conventions):
    """For a robot that takes joint targets."""

    hand, tool = "gripper_width", ("joint_position",)

    def __init__(self, card: VlaCard) -> None:
        super().__init__(card)
        self._base = np.array([card.world.position]), to_quaternion(np.array([card.world.euler]), "euler")
        self._scale = np.array(card.action.scale) / (card.rate if card.action.kind == "velocity" else 1)
        self._arm = Kinematics(load_robot(card.robot))
        self._lead = _lead(card, self._arm.tool.damping)
        self.reads |= {"joint_position"}

    def tool_pose(self, signals: Signals) -> Pose:
        """Its quaternion has x ≥ 0, so a hand that points down has no jump in it, nor in its axis-angle."""
        position, q = self._pose(signals["joint_position"])
        return position, np.where(q[:, 1:2] < 0, -q, q)

    def _pose(self, joints: np.ndarray) -> Pose:
        (position, orientation), (place, heading) = self._arm.tool_pose(joints), self._base
        return place + _turn(heading, position), rotations.multiply(heading, orientation)

    def fingers(self, signals: Signals) -> np.ndarray:
        return signals["gripper_width"] * (0.5, -0.5)

    def holding(self, last: np.ndarray | None, measured: np.ndarray) -> np.ndarray:
        return measured if last is None else last

    def command(self, target: np.ndarray, closure: np.ndarray) -> Signals:
        return {"joint_target": target, "gripper": closure}

    def target(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        joints = self._joints(action, measured, last, observed)
        joints = joints if self._lead is None else measured + self._lead * (joints - measured)
        return np.clip(joints, self._arm.low, self._arm.high)

    def _joints(self, action: np.ndarray, measured: np.ndarray, last: np.ndarray, observed: np.ndarray) -> np.ndarray:
        space, (place, heading) = self.card.action, self._base
        x = space.clipped(action) * self._scale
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


def conventions_for(card: VlaCard, interface: Interface) -> Conventions:
    return ArmConventions(card) if interface.robot else LiberoConventions(card)
