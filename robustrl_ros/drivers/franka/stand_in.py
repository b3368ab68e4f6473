"""The topics of franka_ros2 on an FR3, and the poses of the scene's objects."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator import stamped
from robustrl_ros.drivers.emulator.cameras import CameraStreams
from robustrl_ros.drivers.emulator.node import BEST_EFFORT, Outlet, StandIn
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.franka.firmware import ARM, JOINT_STATES, ROBOT_STATE, FrankaWorld, Reading
from robustrl_ros.drivers.franka.stand_in_services import Services
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory, nanoseconds_of, objection
from robustrl_ros.engine.runner import Runner
from robustrl_ros.nodes.model_publisher import topic_name

BASE, FINGERS = "fr3_link0", ["fr3_finger_joint1", "fr3_finger_joint2"]
OBJECT_RATE = 60.0  # Hz
SYSTEM_TIME = 10**18  # ns: any stamp since 2001 is past this
INACTIVE = f"{ARM} is not active"
_UNTURNED, _TWO_ZEROS, _ZEROS = np.array([[1.0, 0, 0, 0]]), np.zeros(2), np.zeros(14)

Numbers = Callable[[Signals, Reading], tuple[np.ndarray, ...]]


class Stream(NamedTuple):
    outlet: Outlet
    write: stamped.Writer
    numbers: Numbers
    controller: str | None  # that publishes it, and so must be active


def _arm(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["joint_position"], x["joint_velocity"], reading.torque


def _hand(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["gripper_width"] / 2, x["gripper_width"] / 2, _ZEROS[:4]


def _both(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["joint_position"], *_hand(x, reading)[:2], x["joint_velocity"], _TWO_ZEROS, reading.torque, _TWO_ZEROS


def _pose(position: str, orientation: str | None) -> Numbers:
    return lambda x, _: (x[position], x[orientation] if orientation else _UNTURNED)


def _angles(names: Sequence[str]) -> Numbers:
    return lambda x, _: (*(x[name] for name in names), np.zeros(2 * len(names)))


class FrankaStandIn(StandIn):
    world_class, state_topic, usual_rate = FrankaWorld, "franka/joint_states", 1000.0
    command_topic = f"{ARM}/joint_trajectory"
    world: FrankaWorld

    def __init__(self, runner: Runner, recording: Recording, namespace: str, rate: float) -> None:
        super().__init__(runner, recording, namespace, rate)
        plan = runner.plan
        self._joints = joints = list(self.world.task.robot.joints)
        self._streams: list[Stream] = []
        arm, hand = ("joint_position", "joint_velocity"), ("gripper_width",)
        self._add(self.state_topic, joints, _arm, arm, JOINT_STATES)
        self._add("joint_states", joints + FINGERS, _both, arm + hand, JOINT_STATES, 30)
        self._add("franka_gripper/joint_states", FINGERS, _hand, hand, None, 15)
        tool = ("tool_position", "tool_orientation")
        for topic, form, numbers, carries in (
            ("measured_joint_states", joints, _arm, arm),
            ("external_joint_torques", joints, lambda _, reading: (_ZEROS, reading.external_torque), ()),
            ("external_wrench_in_base_frame", WrenchStamped, lambda _, reading: (reading.wrench,), ()),
            ("current_pose", PoseStamped, _pose(*tool), tool),
        ):
            self._add(f"{ROBOT_STATE}/{topic}", form, numbers, carries, ROBOT_STATE)
        for name, pose in self.world.task.object_poses().items():
            self._add(
                f"objects/{topic_name(name)}", PoseStamped, _pose(*pose), [*filter(None, pose)], None, OBJECT_RATE
            )
        if moving := self.world.task.object_joints():
            angles = [*moving.values()]
            self._add("objects/joint_states", [*moving], _angles(angles), angles, None, OBJECT_RATE)
        self._cameras = CameraStreams(self, self.world.plant)
        self.listen(JointTrajectory, self.command_topic, 10, self._hear)
        self._rest = plan.interface.whole_command({}, 1)
        self._services_node = Services(self.world, self.lock, self.get_namespace())

    def _add(
        self, topic: str, form: list[str] | type, numbers: Numbers, carries: Sequence[str], controller: str | None,
        rate: float | None = None,
    ) -> None:  # fmt: skip
        """`form` is a message type, or the names in a `JointState`."""
        if isinstance(form, list):
            write, form = stamped.joint_state(form), JointState
        else:
            write = stamped.pose(BASE) if form is PoseStamped else stamped.wrench(BASE)
        fast = controller == ROBOT_STATE
        recorded = not fast and topic != "joint_states"
        outlet = Outlet(self, form, topic, BEST_EFFORT if fast else 1, rate, recorded, carries)
        self._streams.append(Stream(outlet, write, numbers, controller))

    def _hear(self, data: bytes) -> None:
        message, now, world = deserialize_message(data, JointTrajectory), self.clock(), self.world
        stamp, epoch = nanoseconds_of(message.header.stamp), self.recording.epoch
        if not epoch and stamp > SYSTEM_TIME:  # in lockstep, from a node that does not follow /clock
            stamp = now + max(stamp - time.time_ns(), 0)
        stamp = stamp and stamp - epoch
        rejected = objection(message, self._joints, stamp and now - stamp) if ARM in world.active else INACTIVE
        self.received(
            rejected, names=list(message.joint_names), positions=[point.positions for point in message.points],
            times=[nanoseconds_of(point.time_from_start) / 1e9 for point in message.points],
            measured=world.physics.joints,
        )  # fmt: skip
        if not rejected:
            trajectory = Trajectory.read(message, self._joints)
            signals = self._rest | {"joint_target": trajectory.points[-1:, 0].copy()}
            world.command(signals, (trajectory, stamp or None), now)

    def _pack(self, stream: Stream, signals: Signals, reading: Reading) -> bytes:
        numbers = np.concatenate(stream.numbers(signals, reading), axis=None)
        return stream.write(numbers, self.recording.epoch + reading.time)

    def publish(self, signals: Signals, reading: Reading, sent: int) -> None:
        if self.faults["corrupt"]:
            signals = {**signals, "joint_position": signals["joint_position"] * np.nan}
        for stream in self._streams:
            active = stream.controller is None or stream.controller in self.world.active
            if active and stream.outlet.wants(sent, reading.time):
                stream.outlet.send(self._pack(stream, signals, reading))
        if self._cameras:
            self._cameras.publish(sent, self.recording.epoch + self.world.time)

    def record_truth(self, signals: Signals, reading: Reading) -> None:
        self._streams[0].outlet.record_truth(self._pack(self._streams[0], signals, reading), reading.time)

    def order_reflex(self, name: str = "cartesian_reflex") -> None:
        self.world.trip(name)

    def destroy_node(self) -> None:
        self._services_node.close()
        super().destroy_node()
