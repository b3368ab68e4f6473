"""The FR3 under franka_ros2: its trajectory controller, its reflexes, and the steps of recovering from one."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator.world import World
from robustrl_ros.drivers.franka.hand import Hand
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory
from robustrl_ros.drivers.joint_trajectory.execution import Execution, Goal, Progress
from robustrl_ros.simulators.motors import TorqueMotors
from robustrl_ros.simulators.reflexes import SpeedLimits
from robustrl_ros.tasks.arm import ArmTask

ARM, JOINT_STATES, ROBOT_STATE = "fr3_arm_controller", "joint_state_broadcaster", "franka_robot_state_broadcaster"
CONTROLLERS = (ARM, JOINT_STATES, ROBOT_STATE)
INACTIVE = f"{ARM} is not active"
NON_FINITE = "non_finite_command"  # the driver's own error, of which the robot knows nothing
LOST = "a shift lost it on the way to the controller"


class Reading(NamedTuple):
    time: int
    torque: np.ndarray
    external_torque: np.ndarray
    wrench: np.ndarray  # that the robot exerts, at the tool point and along the base's axes
    commanded_torque: np.ndarray  # without gravity's
    torque_before: np.ndarray  # of the last reading
    period: int  # ns since that
    progress: Progress  # the controller's
    held: tuple[np.ndarray, np.ndarray]  # the joints, and the tool's pose, when the controller was last switched
    mode: str  # idle, move or reflex
    last_reflex: str | None
    collided: np.ndarray  # where the wrench, then the joint torques, tripped the reflex that is in force
    contact_thresholds: np.ndarray


class Command(NamedTuple):
    trajectory: Trajectory
    start: int | None  # in the world's time; None for when it arrives
    goal: Goal | None
    number: int


class FrankaWorld(World):
    physics: TorqueMotors
    hand: Hand
    execution: Execution
    _on_the_way: dict[int, Goal]  # by their commands' numbers

    def place(self) -> None:
        physics, rest = self.physics, self.task.robot.rest
        physics.set_gains(rest.kp, rest.kd)  # the controller's, whatever a policy's card says
        if hasattr(self, "hand"):  # so that every goal is answered
            self.hand.stop()
            self.execution.abort("the stand-in was reset")
            self._abort_on_the_way("the stand-in was reset")
        self.hand, self.execution = Hand(physics), Execution(list(self.task.robot.joints), physics.joints)
        self._on_the_way, self._numbers = {}, itertools.count()
        self._cancellations: dict[Goal, int] = {}  # when each was sent
        self.reflex: str | None = None
        self._last_reflex: str | None = None
        self.hardware_active, self.active = True, set(CONTROLLERS)
        physics.begin()  # for its own physics step
        assert physics.reflexes
        self.collisions, self._speed_limits = physics.reflexes, SpeedLimits(self.task.robot)
        self.contact_thresholds = self.collisions.thresholds
        self._collided = np.zeros(len(self.contact_thresholds), bool)
        self._rest, self._torque = self.plan.interface.whole_command({}, 1), physics.force.copy()
        self._hold()

    def send(self, trajectory: Trajectory, start: int | None, goal: Goal | None, sent: int) -> None:
        command = Command(trajectory, start, goal, next(self._numbers))
        if goal:
            self._on_the_way[command.number] = goal
        self.command(self._rest | {"joint_target": trajectory.points[-1:, 0].copy()}, command, sent)

    def cancel(self, goal: Goal) -> None:
        """It reaches the controller as late as commands do."""
        self._cancellations.setdefault(goal, self.time)

    def obey(self, signals: Signals, cargo: Command) -> None:
        """A shift acts on a trajectory's last point, and the others move with it."""
        trajectory, start, goal, number = cargo
        self._on_the_way.pop(number, None)
        self._abort_on_the_way(LOST, before=number)  # what is overtaken never arrives
        if ARM in self.active and not np.isfinite(trajectory.points).all():
            self.trip(NON_FINITE)
        if ARM not in self.active:
            if goal:
                goal.abort(self._why_inactive())
            return
        trajectory.points[:, 0] += signals["joint_target"][0] - trajectory.points[-1, 0]
        self.execution.follow(trajectory, start - self.time if start else 0, goal)
        self.begin()

    def tick(self, moving: bool) -> None:
        super().tick(moving)
        if self._on_the_way and not self.commands:
            self._abort_on_the_way(LOST)
        for goal, sent in list(self._cancellations.items()):
            if goal is self.execution.goal and self.time >= sent + self.command_delay:
                self.execution.cancel(self.physics.joints)
            if goal.outcome:
                del self._cancellations[goal]

    def _abort_on_the_way(self, reason: str, before: float = np.inf) -> None:
        for number in [each for each in self._on_the_way if each < before]:
            self._on_the_way.pop(number).abort(reason)

    def _why_inactive(self) -> str:
        return f"{ARM} was deactivated" + (f" by {self.reflex}" if self.reflex else "")

    def trip(self, reflex: str) -> None:
        """The robot brakes and holds by itself, and ros2_control takes the hardware and its controllers down."""
        self.reflex, self.hardware_active, self.physics.tripped = reflex, False, True
        if reflex != NON_FINITE:
            self._last_reflex = reflex
            self._collided = np.abs(self.collisions.felt) > self.collisions.thresholds
        self.report("reflex", reflex=reflex)
        self.switch(set())

    def recover(self) -> None:
        self.reflex, self._collided = None, np.zeros_like(self._collided)

    def switch(self, active: set[str]) -> None:
        if (ARM in active) != (ARM in self.active):
            self.execution.abort(self._why_inactive())
            self._hold()
        self.active = active

    def _hold(self) -> None:
        joints, nominal = self.physics.joints, self.physics.nominal
        self.execution.hold(joints)
        self._held = joints.copy(), np.append(nominal.position, nominal.orientation)

    def drive(self) -> None:
        physics, released = self.physics, self.hardware_active and not self.reflex
        position, velocity, _, effort = self.execution.update(physics.joints, physics.speeds, self.step)
        wanted = effort + physics.kp * (position - physics.joints) + physics.kd * (velocity - physics.speeds)
        physics.exert(wanted, rate_limited=released)  # the limit is libfranka's, and not the brakes'
        self.hand.step()
        physics.step()
        reflex = self.collisions.feel() or self._motion_violation()
        if released and reflex:
            self.trip(reflex)

    def target(self) -> np.ndarray:
        target: np.ndarray = self.execution.progress.reference[0]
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
        """What only the rarely read topics need is referred to, and not copied or computed."""
        felt, before, self._torque = self.collisions.felt.copy(), self._torque, self.physics.force.copy()
        mode = "reflex" if self.reflex not in (None, NON_FINITE) else "move" if ARM in self.active else "idle"
        return self._signals(), Reading(
            self.time, self._torque, felt[6:], felt[:6], self.physics.torque, before, self.step * self.substeps,
            self.execution.progress, self._held, mode, self._last_reflex, self._collided, self.contact_thresholds,
        )  # fmt: skip

    def status(self) -> dict[str, Any]:
        signals, task = self._signals(), self.task
        return {
            **{name: x[0].tolist() if x.size > 1 else x.item() for name, x in signals.items()},
            "achieved": bool(task.achieved(signals)[0]) if isinstance(task, ArmTask) else None,
            "contact_force": float(np.linalg.norm(self.collisions.felt[:3])),
            "reflex": self.reflex, "active": ARM in self.active,
        }  # fmt: skip
