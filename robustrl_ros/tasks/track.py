"""`track`: a legged robot follows a recorded motion. The limits and the reward's form are BeyondMimic's."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Signal
from robustrl_ros.core.options import one_of
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND, Seconds, measured_in
from robustrl_ros.robots.description import Angle, Length, Names
from robustrl_ros.simulators.base import RobotState, Scene, Start
from robustrl_ros.tasks import moving_along
from robustrl_ros.tasks.base import STANDING_POLICY, Extremes, register_task
from robustrl_ros.tasks.legged import LeggedTask
from robustrl_ros.tasks.signals import POSITION, XYZ

if TYPE_CHECKING:
    from robustrl_ros.tasks.reference import Reference

MAX_TILT_ERROR = 0.8  # between the cosines of the anchor's tilt and the reference's
SHORTEST = 1.0  # s of the motion that a random start leaves
_REFERENCE = ("reference_position", "reference_orientation", "reference_joint_position")


@register_task("track")
class Track(LeggedTask):
    """Follow a recorded motion to its end."""

    metrics: ClassVar[dict[str, str]] = {
        "upright": "ratio", "completed": "share", "mpjpe": "mm", "mpjpe_global": "mm", "joint_error": "rad",
        "anchor_drift": "m", "heading_drift": "rad", "energy": "J",
    }  # fmt: skip
    extremes: ClassVar[dict[str, Extremes]] = {
        "completed": (0.0, 1.0), "mpjpe": (0.0, 250.0), "mpjpe_global": (0.0, 1000.0), "joint_error": (0.0, 1.0),
        "anchor_drift": (0.0, 1.0), "heading_drift": (0.0, np.pi),
    }  # fmt: skip
    logs: ClassVar[tuple[str, ...]] = ("motion_from", "motion_to")
    needs: ClassVar[tuple[str, ...]] = ("motion",)
    kept_up_by: ClassVar[str] = STANDING_POLICY

    motion: Path | None = None
    fps: Annotated[float, measured_in("Hz"), Field(ge=1, le=2000)] | None = None
    quaternion: Annotated[str, one_of("quaternion order", "xyzw", "wxyz")] | None = None
    speed: Annotated[float, measured_in("ratio")] = Field(1.0, ge=0.1, le=4)
    start: Seconds = 0.0  # in the motion as it was recorded
    end: Seconds | None = None
    random_start: bool = False
    duration: Seconds = 3600.0  # at most
    anchor: str | None = None
    bodies: Names | None = Field(None, min_length=1)
    max_height_error: Length = Field(0.25, gt=0)
    max_drift: Annotated[Length, Field(gt=0)] | None = None
    max_heading_error: Annotated[Angle, Field(gt=0)] | None = None
    stop_when_lost: bool = False

    _rate: float
    _reference: Any

    def locate(self, folder: Path) -> None:
        super().locate(folder)
        self.motion = self.motion and (folder / self.motion.expanduser()).resolve()

    def scene(self) -> Scene:
        return dataclasses.replace(super().scene(), nominal_size=True)

    def files(self) -> list[Path]:
        return [*super().files(), *filter(None, [self.motion])]

    def usual_axes(self) -> tuple[str, ...]:
        return "yaw_drift", "misalign", "position_drift", "start_pose"

    def why_not_real(self) -> str:
        reasons = {
            "a robot cannot be put in the middle of a motion (`random_start`)": self.random_start,
            "a robot does not report where it is (`max_drift`)": self.max_drift,
            "a robot that has lost the motion is in no state to be handed over (`stop_when_lost`)": self.stop_when_lost,
        }
        return next((reason for reason, holds in reasons.items() if holds), super().why_not_real())

    def default_control(self, control: Control) -> Control:
        from robustrl_ros.tasks.reference import load_reference  # which loads MuJoCo

        if self.motion is None:
            raise InputError("say which motion to follow, as in --set task_options.motion=FILE", "motion")
        reading = self.motion, self.robot, self.fps, self.quaternion, control.rate, self.speed
        self._rate, self._reference = (
            control.rate,
            load_reference(*reading, self.start, self.end, self.anchor, self.bodies),
        )
        return control

    @property
    def reference(self) -> Reference:
        reference: Reference = self._reference
        return reference

    def assumptions(self) -> list[str]:
        return self.reference.assumptions

    def length(self) -> float:
        return min(self.duration, (self.reference.last - self.reference.first) / self._rate)

    def observations(self) -> dict[str, Signal]:
        joints = tuple(self.robot.joints)
        return {
            "position": POSITION,
            "reference_joint_position": Signal((len(joints),), "rad", labels=joints, disturbable=False),
            "reference_joint_velocity": Signal((len(joints),), "rad/s", labels=joints, disturbable=False),
            "reference_position": Signal((3,), "m", labels=XYZ, disturbable=False),
            "reference_orientation": Signal((4,), "rad", "orientation", labels=("w", *XYZ), disturbable=False),
        } | super().observations()

    def _first_frame(self, seed: int) -> int:
        first, last = self.reference.first, self.reference.last - round(SHORTEST * self._rate)
        drawn = self.random_start and last > first
        return int(generator(seed, "start of the motion").integers(first, last + 1)) if drawn else first

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        """On the reference, with its velocities. The motion is moved so that the episode starts at the origin."""
        motion, frame, start = (
            self.reference.motion,
            self._first_frame(seed),
            super().reset(random, seed, episode, values),
        )
        pose = motion.position[frame, 2], motion.orientation[frame], motion.base_velocity(frame)
        start.state = RobotState(*pose, motion.joints[frame], motion.speeds[frame])
        return start

    def observe(self, signals: Signals) -> dict[str, np.ndarray]:
        return {"position": signals["base_position"]} | super().observe(signals)

    def aligned(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        """Once, the robot's world is turned and moved so that its anchor faces as the reference's does."""
        orientation = signals["orientation"]
        if not state:
            start = self.commands([0], np.zeros(1), {})
            error = self.errors({**signals, **start, "base_position": start["reference_position"]}, {})["heading_error"]
            state.update(turn=rotations.about_vertical(-error), to=start["reference_position"])
            if "estimated_heading" in signals:  # an estimator has a world of its own
                angle = rotations.heading(orientation) - error - signals["estimated_heading"]
                state.update(origin=signals["position"], estimate_turn=rotations.about_vertical(angle))
        found = {"orientation": rotations.multiply(state["turn"], orientation)}
        if "origin" in state:
            found["position"] = state["to"] + rotations.to_world(
                state["estimate_turn"], signals["position"] - state["origin"]
            )
        return found

    def commands(self, seeds: Sequence[int], now: np.ndarray, state: State) -> dict[str, np.ndarray]:
        motion = self.reference.motion
        if not state:
            state["first"] = np.array([self._first_frame(seed) for seed in seeds])
        frame = np.minimum(state["first"] + np.round(now / SECOND * self._rate).astype(int), self.reference.last)
        return {
            "reference_joint_position": motion.joints[frame], "reference_joint_velocity": motion.speeds[frame],
            "reference_position": motion.position[frame] - motion.position[state["first"]] * [1, 1, 0],
            "reference_orientation": motion.orientation[frame], "reference_frame": frame.astype(float),
        }  # fmt: skip

    def errors(self, signals: Signals, answered: Signals) -> dict[str, np.ndarray]:
        """Local errors are from the reference once it is moved and turned about the vertical to the robot's anchor.

        A real robot's place is unknown. Its lowest limb is taken to be as high as the reference's lowest.
        """
        reference, batch = self.reference, len(signals["orientation"])
        own = np.concatenate([signals[name] for name in ("base_position", "orientation", "joint_position")], axis=1)
        wanted = np.concatenate([signals[name] for name in _REFERENCE], axis=1)
        own[:, :3] = np.where((placeless := np.isnan(own[:, :1])), wanted[:, :3], own[:, :3])
        positions, orientations = reference.skeleton.poses(np.concatenate([own, wanted]), reference.watched)
        own, wanted, own_turn, wanted_turn = positions[:batch], positions[batch:], *np.split(orientations[:, 0], 2)
        scored = slice(1, 1 + len(reference.bodies))
        if placeless.any():
            own[..., 2] += (
                placeless * (wanted[:, scored.stop :, 2].min(axis=1) - own[:, scored.stop :, 2].min(axis=1))[:, None]
            )
        w, _, _, z = rotations.multiply(own_turn, rotations.inverse(wanted_turn)).T
        yaw = np.arctan2(2 * w * z, w * w - z * z)  # the twist; Euler's yaw would depend on the way the scene faces
        turn, miss = rotations.about_vertical(yaw)[:, None], own - wanted
        local = own - (wanted[:, :1] + miss[:, :1] * [1, 1, 0] + rotations.to_world(turn, wanted - wanted[:, :1]))
        miss[placeless[:, 0], :, :2] = np.nan
        return {
            "body_error": np.linalg.norm(local[:, scored], axis=2).mean(axis=1),
            "global_body_error": np.linalg.norm(miss[:, scored], axis=2).mean(axis=1),
            "anchor_error": miss[:, 0],
            "heading_error": yaw,
            "tilt_error": np.abs(rotations.down(own_turn)[:, 2] - rotations.down(wanted_turn)[:, 2]),
            "limb_height_error": np.abs(miss[:, scored.stop :, 2]).max(axis=1, initial=0.0),
        }

    def reward(self, signals: Signals) -> np.ndarray:
        turn = rotations.between(signals["orientation"], signals["reference_orientation"])
        squares = (
            ((signals["joint_position"] - signals["reference_joint_position"]) ** 2).mean(axis=1) / 0.15**2,
            signals["body_error"] ** 2 / 0.1**2,
            (signals["anchor_error"] ** 2).sum(axis=1) / 0.3**2,
            (turn**2).sum(axis=1) / 0.4**2,
        )
        return np.exp(-np.array(squares)).mean(axis=0)

    def _lost(self, signals: Signals) -> np.ndarray:
        miss = signals["anchor_error"]
        height = np.maximum(np.abs(miss[:, 2]), signals["limb_height_error"])
        drifted = np.hypot(miss[:, 0], miss[:, 1]) > (self.max_drift or np.inf)
        drifted |= np.abs(signals["heading_error"]) > (self.max_heading_error or np.inf)
        lost: np.ndarray = (height > self.max_height_error) | (signals["tilt_error"] > MAX_TILT_ERROR) | drifted
        return lost

    def _fallen(self, signals: Signals) -> np.ndarray:
        """Down by the robot file's rule, and not because the motion crouches or lies there."""
        unlike = (signals["anchor_error"][:, 2] < -self.max_height_error) | (signals["tilt_error"] > MAX_TILT_ERROR)
        fallen: np.ndarray = unlike & super().failed(signals)
        return fallen

    def failed(self, signals: Signals) -> np.ndarray:
        return self._lost(signals) if self.stop_when_lost else self._fallen(signals)

    def finished(self, signals: Signals) -> np.ndarray:
        finished: np.ndarray = signals["reference_frame"] >= self.reference.last
        return finished

    def scored(self) -> dict[str, str]:
        """An episode that stops when the motion is lost does not show whether the robot would have fallen."""
        return {name: unit for name, unit in self.metrics.items() if name != "upright" or not self.stop_when_lost}

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        frame, joints, wanted = (signals[n] for n in ("reference_frame", "joint_position", "reference_joint_position"))
        if not state:
            state.update(first=frame, reached=frame, lost=frame < 0, moving={}, sums=np.zeros((len(dt), 5)))
        state["lost"] = state["lost"] | self._lost(signals) | moving_along.tally(state["moving"], joints, wanted, dt)
        state["reached"] = np.where(state["lost"], state["reached"], frame)
        errors = signals["body_error"], signals["global_body_error"], ((joints - wanted) ** 2).mean(axis=1)
        state["sums"] = state["sums"] + np.column_stack([*(x * dt for x in (1, *errors)), signals["work"]])

    def score(self, signals: Signals, state: State) -> dict[str, Any]:
        time, local, world, squares, energy = state["sums"].T
        moved, first = moving_along.mostly(state["moving"]), state["first"]
        reached = np.where(moved | state["lost"], state["reached"], np.asarray(first))
        success = moved & ~state["lost"] & ~signals["terminated"]
        frames = np.minimum(self.reference.last - first, round(self.length() * self._rate))
        scores = {
            "success": success,
            "upright": ~signals["terminated"],
            "completed": np.where(success, 1.0, np.minimum((reached - first) / frames, 1)),
            "mpjpe": 1e3 * local / time,
            "mpjpe_global": 1e3 * world / time,
            "joint_error": np.sqrt(squares / time),
            "anchor_drift": np.hypot(*signals["anchor_error"][:, :2].T),
            "heading_drift": np.abs(signals["heading_error"]),
            "energy": energy,
            "motion_from": first * self.speed / self._rate,
            "motion_to": reached * self.speed / self._rate,
        }
        return {name: x for name, x in scores.items() if name != "upright" or not self.stop_when_lost}

    def ghost(self, signals: Signals) -> np.ndarray:
        return np.concatenate([signals[name] for name in _REFERENCE], axis=1)
