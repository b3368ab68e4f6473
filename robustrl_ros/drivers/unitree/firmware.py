"""A Unitree robot as its firmware drives it: each motor's law, from the last command, at every physics step."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.drivers.unitree.hoist import Hoist
from robustrl_ros.simulators import terrain
from robustrl_ros.tasks.base import Task

DAMPING = 8.0  # N·m·s/rad, until the first command
MOVED = 1e-3  # rad; a target that changes by more tells an `auto` hoist that a policy has taken over


class Reading(NamedTuple):
    time: int
    torque: np.ndarray
    acceleration: np.ndarray  # as an accelerometer reads it, with gravity's reaction
    position: np.ndarray


class LowLevelWorld(World):
    def place(self) -> None:
        base, physics, dof = self.simulator.base, self.physics, int(self.physics.layout.movers[0])
        self.position, self._orientation = np.split(physics.qpos[base : base + 7], [3])
        self._velocity, self._rate = np.split(physics.qvel[dof : dof + 6], [3])
        self._rotation, self._imu_velocity = np.zeros((3, 3)), np.zeros(3)
        self._lever = np.cross(np.eye(3), self.task.robot.imu)  # rate @ lever is rate × IMU
        self._given = self.plant.manager.commands  # which no message carries, and a shift may look for
        self.hoist, self.fallen = Hoist(physics, base), False
        self.settle()
        self.go_limp()

    def settle(self) -> None:
        """Put it as it is switched on, if that is not on its hoist."""

    def go_limp(self) -> None:
        zero = np.zeros((1, self.physics.count))
        self.obey({"joint_target": zero, "kp": zero, "kd": zero + DAMPING}, (zero[0], zero[0]))

    def set_hoist(self, setting: str) -> None:
        self.hoist.set(setting)
        self.report("hoist", setting=setting)
        if setting == "off":
            self.begin()

    def obey(self, signals: Signals, cargo: tuple[np.ndarray, np.ndarray]) -> None:
        physics, target, kp = self.physics, signals["joint_target"][0], signals["kp"][0]
        if (
            self.hoist.state == "auto"
            and (np.abs(target - physics.ctrl) * (kp > 0) * (physics.commanded[0] > 0) > MOVED).any()
        ):
            self.set_hoist("off")
        physics.ctrl[:], self._feed_forward = target, cargo
        physics.set_gains(kp, signals["kd"][0])
        self.shifted()

    def shifted(self) -> None:
        physics, (speed, torque) = self.physics, self._feed_forward
        physics.model.actuator_biasprm[:, 0] = torque * physics.gear + physics.kd * speed

    def drive(self) -> None:
        self.hoist.pull()
        self.physics.step()

    def target(self) -> np.ndarray:
        target: np.ndarray = self.physics.ctrl.copy()
        return target

    def sample(self) -> tuple[Signals, Reading]:
        physics, rotation = self.physics, self._rotation
        mujoco.mju_quat2Mat(rotation.reshape(9), self._orientation)
        velocity = self._velocity @ rotation + self._rate @ self._lever
        before, self._imu_velocity = self._imu_velocity, rotation @ velocity
        change = (self._imu_velocity - before) * (SECOND / (self.step * self.substeps))
        acceleration = (change - physics.model.opt.gravity) @ rotation
        if self.simulator.rough:
            terrain.follow(physics, self.position[:2])
        pose = {"base_position": self.position[None], "orientation": self._orientation[None]}
        if self.simulator.rough or self.simulator.coursed:
            pose["ground_height"] = np.array([self.simulator.ground_height(self.simulator.grounds[0], self.position)])
        if self.fallen != Task.failed(self.task, pose | self.simulator.state)[0]:
            self.fallen = not self.fallen
            self.report("fell" if self.fallen else "raised", elapsed=self.elapsed / SECOND)
        signals = {
            "joint_position": physics.joints[None].copy(), "joint_velocity": physics.speeds[None].copy(),
            "orientation": self._orientation[None].copy(), "angular_velocity": self._rate[None].copy(),
            "linear_velocity": velocity[None], **self._given,
        }  # fmt: skip
        return signals, Reading(self.time, physics.force.copy(), acceleration, self.position.copy())

    def status(self) -> dict[str, Any]:
        _, x, y, _ = self._orientation
        return {
            "hoist": self.hoist.state, "fallen": self.fallen, "damped": not self.physics.commanded[0].any(),
            "height": float(self.position[2]), "tilt": math.acos(max(1 - 2 * (x * x + y * y), -1)),
            "position": self.position.tolist(), "speed": math.hypot(*self._velocity[:2]),
        }  # fmt: skip
