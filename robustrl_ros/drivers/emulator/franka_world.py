"""The FR3 under franka_ros2: its trajectory controller, its reflexes, and the steps of recovering from one."""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator.hand import Hand
from robustrl_ros.drivers.emulator.trajectory import Trajectory
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.plants.franka.arm import TORQUE_RATE, Arm, ArmMotors
from robustrl_ros.plants.franka.nominal import JOINTS

ARM, JOINT_STATES, ROBOT_STATE = "fr3_arm_controller", "joint_state_broadcaster", "franka_robot_state_broadcaster"
CONTROLLERS = (ARM, JOINT_STATES, ROBOT_STATE)
FORCE_THRESHOLDS = (100.0, 100.0, 100.0, 30.0, 30.0, 30.0)  # N and N·m, until a service sets others
ESTIMATE_LAG = 0.02  # s. The robot filters its estimate of external forces; its time constant is our guess
# Towards a joint's end, libfranka allows sqrt(K * distance) - C rad/s.
_TAPER_C = np.array([0.30, 0.20, 0.20, 0.30, 0.35, 0.35, 0.35])
_TAPER_K = np.array([12, 5.17, 7, 8, 34, 11, 34])
_UPPER_END = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196])
_LOWER_END = np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196])
_CREEP = 0.01  # rad/s, which is not a motion towards an end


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
        self.force_thresholds, self.torque_thresholds = np.array(FORCE_THRESHOLDS), self.plant.layout.strength.copy()
        links = model.dof_bodyid[:JOINTS]
        own = model.body_rootid == model.body_rootid[links[0]]
        self._beyond = ((np.arange(model.nbody) >= links[:, None]) & own).astype(float)  # the arm is one chain
        self._centre = physics.data.subtree_com[model.body_rootid[links[0]]]
        self._max_speed, self._stride = self.plant.robot.column("max_speed"), TORQUE_RATE * model.opt.timestep
        self._felt, self._kept = np.zeros(6 + JOINTS), np.exp(-model.opt.timestep / ESTIMATE_LAG)
        self.shifted()

    def shifted(self) -> None:
        self._pushed = bool(self.physics.data.xfrc_applied.any())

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
        touched = bool(physics.data.ncon or self._pushed)
        self._felt = self._kept * self._felt + ((1 - self._kept) * self._contact() if touched else 0.0)
        if self.hardware_active and (reflex := self._violation(touched)):
            self.trip(reflex)

    def _contact(self) -> np.ndarray:
        """The wrench and the joint torques that the arm exerts on what it touches."""
        physics, data, moment = self.physics, self.physics.data, np.zeros(3)
        mujoco.mj_rnePostConstraint(physics.model, data)
        exerted = -self._beyond @ data.cfrc_ext  # by the links beyond each joint: torque about the centre, then force
        mujoco.mju_cross(moment, self._centre - physics.nominal.position, exerted[0, 3:])
        return np.concatenate([exerted[0, 3:], exerted[0, :3] + moment, (exerted * data.cdof[:JOINTS]).sum(axis=1)])

    def _violation(self, touched: bool) -> str | None:
        if touched and (np.abs(self._felt[:6]) > self.force_thresholds).any():
            return "cartesian_reflex"
        if touched and (np.abs(self._felt[6:]) > self.torque_thresholds).any():
            return "joint_reflex"
        joints, speeds = self.physics.joints, self.physics.speeds
        room, speed = np.where(speeds > 0, _UPPER_END - joints, joints - _LOWER_END), np.abs(speeds)
        too_fast = (speed > self._max_speed) | (((speed + _TAPER_C) ** 2 > _TAPER_K * room) & (speed > _CREEP))
        if too_fast.any():
            outside = (joints < self.plant.ranges[:, 0]) | (joints > self.plant.ranges[:, 1])
            return "joint_position_limits_violation" if outside.any() else "joint_velocity_violation"
        return None

    def _signals(self) -> dict[str, np.ndarray]:
        physics, snapshot = self.physics, np.concatenate(self.physics.recorded)[None]
        joints = {"joint_position": snapshot[:, :JOINTS], "joint_velocity": physics.speeds[None].copy()}
        return joints | self.plant.sense(snapshot)

    def sample(self) -> tuple[Signals, Reading]:
        return self._signals(), Reading(self.time, self.physics.force[:JOINTS].copy(), self._felt[6:], self._felt[:6])

    def status(self) -> dict[str, Any]:
        signals, task = self._signals(), self.plant.task
        return {
            **{name: x[0].tolist() if x.size > 1 else x.item() for name, x in signals.items()},
            "achieved": bool(task.achieved(signals)[0]), "contact_force": float(np.linalg.norm(self._felt[:3])),
            **({"instruction": self.physics.instruction} if hasattr(self.physics, "instruction") else {}),
            "reflex": self.reflex, "active": ARM in self.active,
        }  # fmt: skip
