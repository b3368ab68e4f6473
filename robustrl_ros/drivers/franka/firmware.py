"""The FR3 under franka_ros2: its trajectory controller, its reflexes, and the steps of recovering from one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.drivers.franka.hand import Hand
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory
from robustrl_ros.simulators.motors import TorqueMotors
from robustrl_ros.simulators.reflexes import SpeedLimits
from robustrl_ros.tasks.arm import ArmTask

ARM, JOINT_STATES, ROBOT_STATE = "fr3_arm_controller", "joint_state_broadcaster", "franka_robot_state_broadcaster"
CONTROLLERS = (ARM, JOINT_STATES, ROBOT_STATE)


class Reading(NamedTuple):
    time: int
    torque: np.ndarray
    external_torque: np.ndarray
    wrench: np.ndarray  # that the robot exerts, at the tool point and along the base's axes


class FrankaWorld(World):
    physics: TorqueMotors
    hand: Hand

    def place(self) -> None:
        physics, rest = self.physics, self.task.robot.rest
        physics.set_gains(rest.kp, rest.kd)  # the controller's, whatever a policy's card says
        if hasattr(self, "hand"):
            self.hand.stop()  # so that its goals are answered
        self.hand, self.trajectory = Hand(physics), Trajectory.holding(physics.joints)
        self.reflex: str | None = None
        self._clock = 0  # the controller's. It follows the physics, or time that is skipped would jerk the arm
        self.hardware_active, self.active = True, set(CONTROLLERS)
        physics.begin()  # for its own physics step
        assert physics.reflexes
        self.collisions, self._speed_limits = physics.reflexes, SpeedLimits(self.task.robot)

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
        self.reflex, self.hardware_active, self.physics.tripped = reflex, False, True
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
        physics.exert(wanted, rate_limited=self.hardware_active)  # the limit is libfranka's, and not the brakes'
        self.hand.step()
        physics.step()
        reflex = self.collisions.feel() or self._motion_violation()
        if self.hardware_active and reflex:
            self.trip(reflex)

    def target(self) -> np.ndarray:
        target: np.ndarray = self.trajectory.sample(self._clock)[0]
        return target

    def _motion_violation(self) -> str | None:
        joints = self.physics.joints
        if not self._speed_limits.passed(joints, self.physics.speeds).any():
            return None
        outside = (joints < self.simulator.ranges[:, 0]) | (joints > self.simulator.ranges[:, 1])
        return "joint_position_limits_violation" if outside.any() else "joint_velocity_violation"

    def _signals(self) -> dict[str, np.ndarray]:
        signals = self.simulator.reader.read(np.concatenate(self.physics.snapshot)[None])
        signals |= self.task.observe(signals) | self.plant.manager.given
        return {name: signals[name] for name in self.plan.interface.observations if name in signals}

    def sample(self) -> tuple[Signals, Reading]:
        felt = self.collisions.felt.copy()
        return self._signals(), Reading(self.time, self.physics.force.copy(), felt[6:], felt[:6])

    def status(self) -> dict[str, Any]:
        signals, task = self._signals(), self.task
        return {
            **{name: x[0].tolist() if x.size > 1 else x.item() for name, x in signals.items()},
            "achieved": bool(task.achieved(signals)[0]) if isinstance(task, ArmTask) else None,
            "contact_force": float(np.linalg.norm(self.collisions.felt[:3])),
            "reflex": self.reflex, "active": ARM in self.active,
        }  # fmt: skip
