"""The Unitree G1's `LowState` and `LowCmd`, its remote, its odometry and its built-in controller."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from rclpy.node import Node

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.port import Port
from robustrl_ros.drivers.unitree.remote import Presses, stop_among
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree import low_level
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.unitree.settings import G1Hardware

DAMPING = 8.0  # N·m·s/rad
MACHINES = (2, 5, 11, 13, 15)  # 29 joints with a free waist
COMMAND_TIMEOUT = 0.5  # s after which a `cmd_vel` counts as zero
CHECK_MODE, RELEASE_MODE = 1001, 1003
SWITCHER_TIMEOUT = 10.0  # s


class G1Port(Port):
    packages = ("unitree_hg",)
    balances, stop_repeats, stop_name = True, math.inf, "damping"
    procedures: ClassVar = {"release": ("releasing", ("disarmed",))}
    hardware: G1Hardware

    def __init__(self, node: Node, robot: Robot, hardware: G1Hardware, depth: int, mute: bool = False) -> None:
        from unitree_hg.msg import LowCmd, LowState

        super().__init__(node, robot, hardware, LowState, LowCmd, depth, mute)
        self.machine, self.remote, self._tick = 0, low_level.Remote(), 0
        self._presses, self._stop_pressed = Presses(), ""
        self._estimator: Inbox | None = None
        self._cmd_vel: Inbox | None = None
        self._twist = np.zeros(3)

    def equip(self, spun: Node | None, observations: Sequence[str], reads: frozenset[str], dt: float) -> None:
        from geometry_msgs.msg import Twist
        from nav_msgs.msg import Odometry

        super().equip(spun, observations, reads, dt)
        hardware = self.hardware
        if "linear_velocity" in reads:
            self._estimator = Inbox(self.node, Odometry, hardware.topic(hardware.odometry_topic))
            self.needed.append(self._estimator)
        if hardware.commands == "cmd_vel":
            self._cmd_vel = Inbox(self.node, Twist, hardware.topic(hardware.cmd_vel_topic))

    def decode(self, messages: list[bytes]) -> bool:
        """Every message is read, so that no press of a button and no fault code is missed."""
        newest, faults = None, np.zeros(low_level.MOTORS, np.uint32)
        for message in messages:
            try:
                state = low_level.read_state(message)
            except Malformed as error:
                self.flaw, self.corrupt = str(error), self.corrupt + 1
                continue
            self._hear_remote(low_level.Remote.read(state["wireless_remote"]))
            tick, motors = int(state["tick"]), state["motor_state"][: low_level.MOTORS]
            if tick in (0, self._tick):
                self.flaw = f"its tick stands at {tick}"
                continue
            if self.stamps:
                self.work += float(np.abs(motors["tau_est"] * motors["dq"]).sum()) * ((tick - self._tick) % 2**32) / 1e3
            newest, self._tick, faults = state, tick, faults | motors["motorstate"]
            self.stamps.append(tick / 1e3)
        if newest is None:
            return False
        motors, imu = newest["motor_state"][: low_level.MOTORS], newest["imu_state"]
        orientation, self.machine, self.flaw = imu["quaternion"].astype(float), int(newest["mode_machine"]), ""
        length = np.linalg.norm(orientation)
        read = {
            "joint_position": motors["q"], "joint_velocity": motors["dq"], "joint_effort": motors["tau_est"],
            "orientation": orientation / length if abs(length - 1) < 0.1 else np.full(4, np.nan),
            "angular_velocity": imu["gyroscope"], "motor_fault": faults,
            "casing_temperature": motors["temperature"][:, 0], "winding_temperature": motors["temperature"][:, 1],
        }  # fmt: skip
        self.signals.update({name: x.astype(float) for name, x in read.items()})
        return True

    def _hear_remote(self, remote: low_level.Remote) -> None:
        self._stop_pressed = self._stop_pressed or stop_among(remote.buttons)
        self.words += self._presses.words(remote.buttons, self.deadman, time.monotonic())
        self.remote, self.buttons = remote, remote.buttons

    def poll(self) -> None:
        self._stop_pressed = stop_among(self.remote.buttons)
        super().poll()
        if self._estimator and (odometry := self._estimator.newest()):
            velocity = odometry.twist.twist.linear
            self.signals["linear_velocity"] = np.array([velocity.x, velocity.y, velocity.z])
        if self._cmd_vel and (twist := self._cmd_vel.newest()):
            self._twist = np.array([twist.linear.x, twist.linear.y, twist.angular.z])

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
        if self.machine not in MACHINES:
            known = ", ".join(map(str, MACHINES))
            return (
                f"mode_machine is {self.machine}, and only a G1 with 29 joints and a free waist ({known}) is supported"
            )
        if self._estimator and not np.isfinite(self.signals.get("linear_velocity", 0)).all():
            return f"{self._estimator.topic} gave a velocity that is not finite"
        return ""

    def encode(self, command: Signals) -> bytes:
        return low_level.write_command(self.machine, command["joint_target"], command["kp"], command["kd"])

    def safe_stop(self) -> bytes:
        return low_level.write_command(self.machine, kd=DAMPING)

    def release(self) -> Iterator[None]:
        """Switch the built-in controller off, which leaves the robot limp."""
        try:
            from robustrl_ros.drivers.interfaces import provide

            provide("unitree_api")
        except InputError as error:
            raise RunError(f"{error}; or press L2+R2 on the remote") from None
        from unitree_api.msg import Request, Response

        topic = self.hardware.topic("api/motion_switcher")
        requests = self.node.create_publisher(Request, f"{topic}/request", 1)
        responses, deadline = Inbox(self.node, Response, f"{topic}/response"), time.monotonic() + SWITCHER_TIMEOUT

        def call(api: int) -> Any:
            request, asked = Request(), -math.inf
            request.header.identity.id, request.header.identity.api_id = time.monotonic_ns(), api
            while not ((reply := responses.newest()) and reply.header.identity.id == request.header.identity.id):
                if time.monotonic() > deadline:
                    raise RunError(f"{topic} did not release the built-in controller; press L2+R2 on the remote")
                if time.monotonic() > asked + 1:
                    asked = time.monotonic()
                    requests.publish(request)
                yield
            if reply.header.status.code or time.monotonic() > deadline:
                raise RunError(f"{topic} answered with code {reply.header.status.code}; press L2+R2 on the remote")
            return reply.data

        try:
            while json.loads((yield from call(CHECK_MODE)) or "{}").get("name"):
                yield from call(RELEASE_MODE)
        finally:
            self.node.destroy_publisher(requests)
            responses.close()
