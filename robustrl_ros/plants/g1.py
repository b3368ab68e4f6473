"""The Unitree G1, and its task: walk at a commanded velocity."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import mujoco
import numpy as np
from pydantic import Field, model_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Signal
from robustrl_ros.core.options import Options
from robustrl_ros.core.parameter import scalar
from robustrl_ros.core.resources import resource
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND, Seconds
from robustrl_ros.plants.base import Extremes, Task, Values, register_task
from robustrl_ros.plants.robot import Motors, RobotPlant, joint_limit_cost, read_model
from robustrl_ros.robots.odometry import to_heading
from robustrl_ros.simulators import terrain
from robustrl_ros.tasks import following

IMU = np.array([0.04525, 0.0, -0.08339])  # in the pelvis, whose axes it shares
FALLEN = 0.5  # m, of the pelvis
LEGS_AND_WAIST = 15
XYZ = ("x", "y", "z")

Velocity = tuple[float, float, float]
"""Forward and leftward in m/s, and the yaw rate in rad/s."""


class Change(Options):
    at: Seconds
    command: Velocity


class RandomCommands(Options):
    every: Seconds = Field(4.0, ge=0.1)
    low: Velocity = (-0.5, -0.3, -0.2)
    high: Velocity = (1.0, 0.3, 0.2)
    standing: float = Field(0.1, ge=0, le=1)  # the share of commands that are zero

    @model_validator(mode="after")
    def _ordered(self) -> RandomCommands:
        if any(low > high for low, high in zip(self.low, self.high, strict=True)):
            raise InputError("is above `high`", "low")
        return self


@register_task("g1/walk")
class Walk(Task):
    """Track a velocity command without falling."""

    robot = "g1"
    levels = "g1"
    metrics: ClassVar[dict[str, str]] = {
        "upright": "ratio", "distance": "m", "tracking_error": "m/s", "yaw_rate_error": "rad/s", "energy": "J",
        "action_jerk": "rad/s^3",
    }  # fmt: skip
    extremes: ClassVar[dict[str, Extremes]] = {
        "distance": (0.0, None),
        "tracking_error": (0.0, 1.0),
        "yaw_rate_error": (0.0, 1.5),
    }

    command: Velocity = (0.5, 0.0, 0.0)
    changes: list[Change] = Field([], max_length=10_000)
    random_commands: RandomCommands | None = None
    duration: Seconds = 20.0
    initial_noise: float = Field(0.01, ge=0, le=0.5)  # rad, the standard deviation about the default pose
    physics_step: Seconds | None = Field(None, ge=1e-4, le=0.01)
    model: Path | None = None

    @model_validator(mode="after")
    def _one_source_of_commands(self) -> Walk:
        if self.random_commands and (self.changes or self.command != Walk.model_fields["command"].default):
            raise InputError("takes the place of `command` and `changes`; give one or the other", "random_commands")
        for index, change in enumerate(self.changes):
            if change.at >= self.duration or (index and change.at <= self.changes[index - 1].at):
                raise InputError("changes must be in order, and before the episode's end", "changes", index, "at")
        return self

    def locate(self, folder: Path) -> None:
        self.model = self.model and (folder / self.model.expanduser()).resolve()

    def files(self) -> list[Path]:
        return [self.model or resource("sim", "g1", "g1.xml")]

    def plant(self, control: Control | None, needs: frozenset[str]) -> G1:
        return G1(self, control, rough="roughness" in needs)

    def commands(self, seeds: Sequence[int], elapsed: np.ndarray, state: State) -> np.ndarray:
        """At these times, in nanoseconds. The caller keeps the answer in `state["command"]`."""
        drawn = self.random_commands
        if drawn is None:
            times = np.array([round(change.at * SECOND) for change in self.changes], dtype=np.int64)
            commands = np.array([self.command, *(change.command for change in self.changes)])
            return commands[np.searchsorted(times, elapsed, side="right")]
        number = elapsed // round(drawn.every * SECOND)
        commands = state.get("command", np.zeros((len(number), 3))).copy()
        for row in np.flatnonzero(number != state.get("number", -1)).tolist():
            random = generator(seeds[row], f"command {number[row]}")
            commands[row] = random.uniform(drawn.low, drawn.high) * (random.random() >= drawn.standing)
        state["number"] = number
        return commands

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        target, zero = signals["applied_target"], np.zeros(len(dt))
        if not state:
            state.update(start=signals["base_position"], targets=target[:, None][:, :0])
            state.update(dict.fromkeys(("time", "tracking", "yaw", "energy", "jerk", "jerks"), zero))
            following.begin(state.setdefault("following", {}), signals["command"])
            return
        miss = signals["velocity_error"]
        judged, shove = signals.get("odometry_error", miss), signals.get("shove", zero)
        following.tally(state["following"], judged, signals["command"], shove, dt)
        state["time"] = state["time"] + dt
        state["tracking"] = state["tracking"] + np.hypot(miss[:, 0], miss[:, 1]) * dt
        state["yaw"] = state["yaw"] + np.abs(miss[:, 2]) * dt
        state["energy"] = state["energy"] + signals["work"]
        state["targets"] = np.concatenate([state["targets"][:, -3:], target[:, None]], axis=1)
        if state["targets"].shape[1] == 4:
            state["jerk"] = state["jerk"] + (np.diff(state["targets"], 3, axis=1) ** 2).mean(axis=(1, 2))
            state["jerks"] = state["jerks"] + 1
            state["period"] = state["time"] / (state["jerks"] + 3)

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        return {
            "success": np.where(signals["terminated"], 0, following.followed(state["following"])),
            "upright": ~signals["terminated"],
            "distance": np.linalg.norm((signals["base_position"] - state["start"])[:, :2], axis=1),
            "tracking_error": state["tracking"] / state["time"],
            "yaw_rate_error": state["yaw"] / state["time"],
            "energy": state["energy"],
            "action_jerk": np.sqrt(state["jerk"] / np.maximum(state["jerks"], 1)) / state.get("period", 1.0) ** 3,
        }


class G1Physics(Motors):
    def _set_roughness(self, value: np.ndarray) -> None:
        """`G1.place` lays the ground, from the episode's seed."""


class G1(RobotPlant):
    physics_class = G1Physics

    def __init__(self, task: Walk, control: Control | None, rough: bool) -> None:
        self.task, self.rough = task, rough
        spec = read_model(task.files()[0])
        floors = [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
        floor = floors[0] if floors else spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        if not floors:
            floor.contype = floor.conaffinity = 2**31 - 1
        if rough:
            terrain.add_terrain(spec, floor)
        observations = {
            "orientation": Signal((4,), "rad", "orientation", labels=("w", *XYZ), scale=0.1),
            "angular_velocity": Signal((3,), "rad/s", labels=XYZ, scale=1.0),
            "linear_velocity": Signal((3,), "m/s", labels=XYZ, scale=0.5),
            "command": Signal((3,), labels=("forward", "left", "yaw_rate"), disturbable=False),
        }
        super().__init__(spec, "g1", "torso_link", control, task.duration, task.physics_step, observations)
        layout = self.layout
        if len(layout.movers) != 3 or layout.lift is None:
            raise InputError("the pelvis needs a free joint", "model")
        self.base, self.base_dof = layout.lift - 2, layout.model.nq + int(layout.movers[0])
        if rough and not layout.model.npair:  # explicit contact pairs would name the plane alone
            self.parameters["roughness"] = scalar(0, "m", least=0.0, at_reset_only=True)
            friction = self.parameters["friction"]
            bodies = tuple("floor" if body == "rough_ground" else body for body in friction.bodies)
            self.parameters["friction"] = dataclasses.replace(friction, bodies=bodies)
        self.mass = layout.model.body_subtreemass[layout.model.body_rootid[layout.trunk]]
        reference = Motors(layout, layout.model, mujoco.MjData(layout.model))
        reference.qpos[self.positions] = self.control.pose
        self.standing = self._stand(reference)

    def _stand(self, physics: Motors) -> float:
        physics.qpos[self.base : self.base + 7] = 0, 0, 1, 1, 0, 0, 0
        physics.qpos[self.base + 2] -= physics.clearance()
        if not np.isfinite(physics.qpos[self.base + 2]):
            raise InputError("no part of the robot collides, so it cannot stand", "model")
        return float(physics.qpos[self.base + 2])

    def place(self, physics: Motors, random: np.random.Generator) -> None:
        stature = self._stand(physics) / self.standing if "size" in physics.values else 1.0
        self.state["fallen"] = np.append(self.state.get("fallen", []), FALLEN * stature)
        physics.qpos[self.positions] += self.task.initial_noise * random.standard_normal(len(self.positions))
        self._stand(physics)
        if self.rough:
            terrain.lay_terrain(physics, physics.values.get("roughness", np.zeros((1, 1)))[0, 0], random)

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        signals = super().step(controls, substeps, values)
        for name in sorted(values.keys() & {"kick", "force"}):
            size = np.linalg.norm(values[name].sum(axis=1), axis=1)
            signals["shove"] += size if name == "kick" else size * self.dt / self.mass
        return signals

    def sense(self, snapshots: np.ndarray) -> dict[str, np.ndarray]:
        orientation = snapshots[:, self.base + 3 : self.base + 7]
        rate = snapshots[:, self.base_dof + 3 : self.base_dof + 6]
        velocity = rotations.to_body(orientation, snapshots[:, self.base_dof : self.base_dof + 3])
        return {
            "orientation": orientation,
            "angular_velocity": rate,
            "linear_velocity": velocity + rotations.cross(rate, IMU),
        }

    def judge(self, signals: dict[str, np.ndarray], snapshots: np.ndarray) -> dict[str, np.ndarray]:
        position = snapshots[:, self.base : self.base + 3]
        if self.rough:
            for physics, where in zip(self.running, position, strict=True):
                terrain.follow(physics, where[:2])
        velocity = to_heading(signals["orientation"], snapshots[:, self.base_dof : self.base_dof + 2])
        yaw_rate = -(rotations.down(signals["orientation"]) * signals["angular_velocity"]).sum(axis=1)
        answered, self.state["command"] = (
            self.state.get("command"),
            self.task.commands(self.seeds, self.elapsed, self.state),
        )
        miss = np.column_stack([velocity, yaw_rate])
        miss -= self.state["command"] if answered is None else answered
        tracking = 2 * np.exp(-(miss[:, 0] ** 2 + miss[:, 1] ** 2) / 0.25) + np.exp(-(miss[:, 2] ** 2) / 0.25)
        return {
            "command": self.state["command"],
            "base_position": position,
            "velocity_error": miss,
            "shove": np.zeros(len(miss)),  # m/s
            "reward": tracking / 3 * self.dt,
            "cost": joint_limit_cost(signals["joint_position"][:, :LEGS_AND_WAIST], self.ranges[:LEGS_AND_WAIST]),
            "terminated": position[:, 2] < self.state["fallen"],
        }
