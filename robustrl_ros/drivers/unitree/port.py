"""What Unitree's legged robots share: `LowState` and `LowCmd`, the remote, odometry and the built-in controller."""

from __future__ import annotations

import contextlib
import json
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from rclpy.node import Node

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.port import Port
from robustrl_ros.drivers.unitree import services
from robustrl_ros.drivers.unitree.remote import Presses, stop_among
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree.remote import Remote
from robustrl_ros.messages.unitree.structs import StructCodec
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.unitree.settings import UnitreeHardware

COMMAND_TIMEOUT = 0.5  # s after which a `cmd_vel` counts as zero
_UNSTAMPED = (
    "it has neither a CRC nor a tick, like that of unitree_mujoco's Python simulator, which also holds each torque "
    "until the next command. Use the C++ one"
)


class LowLevelPort(Port):
    """A subclass writes `fault_codes` and `take_particulars` in place of `decode`."""

    codec: ClassVar[StructCodec]  # of its state
    release_by_hand: ClassVar[str]
    balances, stop_repeats = True, math.inf
    procedures: ClassVar = {"release": ("releasing", ("disarmed",))}
    hardware: UnitreeHardware

    def __init__(
        self, node: Node, robot: Robot, hardware: UnitreeHardware, state_type: Any, command_type: Any, depth: int,
        mute: bool,
    ) -> None:  # fmt: skip
        super().__init__(node, robot, hardware, state_type, command_type, depth, mute)
        self.slots, self.checks_crc = hardware.slots(robot), True
        self.remote, self._tick = Remote(), 0
        self._presses, self._stop_pressed = Presses(), ""
        self._estimator: Inbox | None = None
        self._cmd_vel: Inbox | None = None
        self._twist = np.zeros(3)

    def fault_codes(self, motors: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def take_particulars(self, state: np.ndarray, motors: np.ndarray) -> None:
        """Of the newest state: the temperatures, and whatever else only this robot reports."""
        raise NotImplementedError

    def equip(self, spun: Node | None, observations: Sequence[str], reads: frozenset[str], dt: float) -> None:
        from geometry_msgs.msg import Twist
        from nav_msgs.msg import Odometry

        super().equip(spun, observations, reads, dt)
        hardware = self.hardware
        if reads & {"linear_velocity", "position"}:
            self._estimator = Inbox(self.node, Odometry, hardware.topic(hardware.odometry_topic))
            self.needed.append(self._estimator)
        if hardware.commands == "cmd_vel":
            self._cmd_vel = Inbox(self.node, Twist, hardware.topic(hardware.cmd_vel_topic))

    def decode(self, messages: list[bytes]) -> bool:
        """Every message is read, so that no press of a button and no fault code is missed."""
        newest, faults = None, np.zeros(len(self.slots), np.uint32)
        for message in messages:
            try:
                state = self.codec.read(message, self.checks_crc)
            except Malformed as error:
                self.flaw, self.corrupt = self._explained(message, error), self.corrupt + 1
                continue
            self._hear_remote(Remote.read(state["wireless_remote"]))
            tick, motors = int(state["tick"]), state["motor_state"].take(self.slots)
            if tick in (0, self._tick):
                self.flaw = f"its tick stands at {tick}"
                continue
            if self.stamps:
                self.work += float(np.abs(motors["tau_est"] * motors["dq"]).sum()) * ((tick - self._tick) % 2**32) / 1e3
            newest, self._tick, self.flaw, faults = state, tick, "", faults | self.fault_codes(motors)
            self.stamps.append(tick / 1e3)
        if newest is None:
            return False
        motors, imu = newest["motor_state"].take(self.slots), newest["imu_state"]
        orientation = imu["quaternion"].astype(float)
        length = np.linalg.norm(orientation)
        read = {
            "joint_position": motors["q"], "joint_velocity": motors["dq"], "joint_effort": motors["tau_est"],
            "orientation": orientation / length if abs(length - 1) < 0.1 else np.full(4, np.nan),
            "angular_velocity": imu["gyroscope"], "motor_fault": faults,
        }  # fmt: skip
        self.signals.update({name: x.astype(float) for name, x in read.items()})
        self.take_particulars(newest, motors)
        self.simulated = not motors["temperature"].any()  # as unitree_mujoco leaves them
        return True

    def _explained(self, message: bytes, error: Malformed) -> str:
        with contextlib.suppress(Malformed):
            state = self.codec.read(message, checked=False)
            if not state["crc"] and not state["tick"]:
                self.simulated = True
                return _UNSTAMPED
        return str(error)

    def _hear_remote(self, remote: Remote) -> None:
        self._stop_pressed = self._stop_pressed or stop_among(remote.buttons)
        self.words += self._presses.words(remote.buttons, self.deadman, time.monotonic())
        self.remote, self.buttons = remote, remote.buttons

    def poll(self) -> None:
        self._stop_pressed = stop_among(self.remote.buttons)
        super().poll()
        if self._estimator and (odometry := self._estimator.newest()):
            self._hear_estimate(
                odometry.twist.twist.linear, odometry.pose.pose.position, odometry.pose.pose.orientation
            )
        if self._cmd_vel and (twist := self._cmd_vel.newest()):
            self._twist = np.array([twist.linear.x, twist.linear.y, twist.angular.z])

    def _hear_estimate(self, velocity: Any, place: Any, turn: Any) -> None:
        self.signals["linear_velocity"] = np.array([velocity.x, velocity.y, velocity.z])
        self.signals["position"] = np.array([place.x, place.y, place.z])
        self.signals["estimated_heading"] = rotations.heading(np.array([turn.w, turn.x, turn.y, turn.z]))

    def batched(self) -> dict[str, np.ndarray]:
        return super().batched() | {"deadman": np.array([float(self.deadman in (None, *self.buttons))])}

    def steering(self) -> np.ndarray:
        """The velocity that the remote or `cmd_vel` asks for, within `max_command`."""
        most = np.array(self.hardware.max_command)
        if self._cmd_vel:
            asked = self._twist * (self._cmd_vel.silence < COMMAND_TIMEOUT)
        else:
            asked = most * self.remote.velocity
        return np.clip(asked, -most, most) if np.isfinite(asked).all() else np.zeros(3)

    def fault(self) -> str:
        if self._stop_pressed:
            return f"the operator pressed {self._stop_pressed}"
        estimates = (self.signals.get(name, 0) for name in ("linear_velocity", "position", "estimated_heading"))
        if self._estimator and not all(np.isfinite(x).all() for x in estimates):
            return f"{self._estimator.topic} gave a velocity or a pose that is not finite"
        return ""

    def before_release(self) -> Iterator[None]:
        yield from ()

    def release(self) -> Iterator[None]:
        """Switch the built-in controller off, which leaves the robot limp."""
        from robustrl_ros.drivers.interfaces import provide

        try:
            provide("unitree_api")
            with contextlib.closing(services.Client(self.node, self.hardware.topic(services.SWITCHER))) as switcher:
                while json.loads((yield from switcher.call(services.CHECK_MODE)) or "{}").get("name"):
                    yield from self.before_release()
                    yield from switcher.call(services.RELEASE_MODE)
        except (InputError, RunError) as error:
            raise RunError(f"{error}; {self.release_by_hand}") from None
