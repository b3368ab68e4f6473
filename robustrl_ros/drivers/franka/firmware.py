"""The FR3 under franka_ros2: its trajectory controller, its reflexes, and the steps of recovering from one."""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.drivers.franka.hand import Hand
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory
from robustrl_ros.plants.franka.arm import TORQUE_RATE, Arm, ArmMotors
from robustrl_ros.plants.franka.nominal import JOINTS
from robustrl_ros.plants.franka.reflexes import CollisionDetector, too_fast

ARM, JOINT_STATES, ROBOT_STATE = "fr3_arm_controller", "joint_state_broadcaster", "franka_robot_state_broadcaster"
CONTROLLERS = (ARM, JOINT_STATES, ROBOT_STATE)


class Reading(NamedTuple):
    time: int
    torque: np.ndarray
    external_torque: np.ndarray
    wrench: np.ndarray  # that the robot exerts, at the tool point and along the base's axes


class FrankaWorld(World):
    plant: Arm
    physics: ArmMotors
    hand: Hand

    def place(self) -> None:
        physics, model, rest = self.physics, self.physics.model, self.plant.robot.rest
        physics.set_gains(rest.kp, rest.kd)  # the controller's, whatever a policy's card says
        if hasattr(self, "hand"):
            self.hand.stop()  # so that its goals are answered
        self.hand, self.trajectory = Hand(physics), Trajectory.holding(physics.joints)
        self.reflex: str | None = None
        self._clock = 0  # the controller's. It follows the physics, or time that is skipped would jerk the arm
        self.hardware_active, self.active = True, set(CONTROLLERS)
        self.collisions, self._stride = CollisionDetector(physics), TORQUE_RATE * model.opt.timestep

    def obey(self, signals: Signals, cargo: tuple[Trajectory, int | None]) -> None:
        """A shift acts on a trajectory's last point, and the others move with it."""
        trajectory, start = cargo
        if ARM not in self.active:
            return
        if not np.isfinite(trajectory.points).all():
            self.trip("non_finite_command")
            return
        trajectory.points[:, 0] += signals["joint_target"][0] - trajectory.points[-1, 0]
        self.trajectory = trajectory.joined(
            self.trajectory, self._clock, self._clock + (start - self.time if start else 0)
        )
        self.begin()

    def trip(self, reflex: str) -> None:
        """The robot brakes and holds by itself, and ros2_control takes the hardware and its controllers down."""
        self.reflex, self.hardware_active = reflex, False
        self.switch(set())
        self.report("reflex", reflex=reflex)

    def switch(self, active: set[str]) -> None:
        if (ARM in active) != (ARM in self.active):
            self.trajectory = Trajectory.holding(self.physics.joints)
        self.active = active

    def drive(self) -> None:
        physics = self.physics
        position, velocity, _, effort = self.trajectory.sample(self._clock)
        self._clock += self.step
        wanted = effort + physics.kp * (position - physics.joints) + physics.kd * (velocity - physics.speeds)
        wanted = np.minimum(np.maximum(wanted, physics.least), physics.most)
        if self.hardware_active:  # the limit on its rate is libfranka's, and does not bind the robot's own brakes
            wanted = np.minimum(np.maximum(wanted, physics.torque - self._stride), physics.torque + self._stride)
        physics.torque, physics.ctrl[:JOINTS] = wanted, wanted + physics.gear * physics.nominal.gravity
        self.hand.step()
        mujoco.mj_step(physics.model, physics.data)
        physics.nominal.move(physics.joints)
        self.collisions.record()
        reflex = self.collisions.feel() or self._motion_violation()
        if self.hardware_active and reflex:
            self.trip(reflex)

    def _motion_violation(self) -> str | None:
        joints = self.physics.joints
        if not too_fast(joints, self.physics.speeds).any():
            return None
        outside = (joints < self.plant.ranges[:, 0]) | (joints > self.plant.ranges[:, 1])
        return "joint_position_limits_violation" if outside.any() else "joint_velocity_violation"

    def _signals(self) -> dict[str, np.ndarray]:
        physics, snapshot = self.physics, np.concatenate(self.physics.recorded)[None]
        joints = {"joint_position": snapshot[:, :JOINTS], "joint_velocity": physics.speeds[None].copy()}
        return joints | self.plant.sense(snapshot)

    def sample(self) -> tuple[Signals, Reading]:
        felt = self.collisions.felt.copy()
        return self._signals(), Reading(self.time, self.physics.force[:JOINTS].copy(), felt[6:], felt[:6])

    def status(self) -> dict[str, Any]:
        signals, task = self._signals(), self.plant.task
        return {
            **{name: x[0].tolist() if x.size > 1 else x.item() for name, x in signals.items()},
            "achieved": bool(task.achieved(signals)[0]),
            "contact_force": float(np.linalg.norm(self.collisions.felt[:3])),
            **({"instruction": self.physics.instruction} if hasattr(self.physics, "instruction") else {}),
            "reflex": self.reflex, "active": ARM in self.active,
        }  # fmt: skip
