"""The topics of franka_ros2 on an FR3, and the poses of the scene's objects."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from control_msgs.msg import JointTrajectoryControllerState
from franka_msgs.msg import FrankaRobotState
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from robustrl_ros.core.frame import Signals
from robustrl_ros.drivers.emulator import stamped
from robustrl_ros.drivers.emulator.cameras import CameraStreams
from robustrl_ros.drivers.emulator.node import BEST_EFFORT, Outlet, StandIn
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.franka.firmware import ARM, INACTIVE, JOINT_STATES, ROBOT_STATE, FrankaWorld, Reading
from robustrl_ros.drivers.franka.robot_state import BASE, RobotState
from robustrl_ros.drivers.franka.stand_in_services import Services
from robustrl_ros.drivers.joint_trajectory import state_messages
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory, nanoseconds_of, objection
from robustrl_ros.drivers.joint_trajectory.execution import Goal
from robustrl_ros.engine.runner import Runner
from robustrl_ros.nodes.model_publisher import topic_name

FINGERS = ["fr3_finger_joint1", "fr3_finger_joint2"]
OBJECT_RATE = 60.0  # Hz
SYSTEM_TIME = 10**18  # ns: any stamp since 2001 is past this
LOCKSTEP = "a goal of follow_joint_trajectory answers no state, so it needs `clock: realtime`"
EARLY = "a goal came before the node had answered its reset"
_UNTURNED, _TWO_ZEROS, _ZEROS = np.array([[1.0, 0, 0, 0]]), np.zeros(2), np.zeros(14)

Numbers = Callable[[Signals, Reading], tuple[np.ndarray, ...]]


class Stream(NamedTuple):
    outlet: Outlet
    write: Callable[[Signals, Reading, int], bytes]  # takes the stamp last
    controller: str | None  # that publishes it, and so must be active


def _arm(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["joint_position"], x["joint_velocity"], reading.torque


def _hand(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["gripper_width"] / 2, x["gripper_width"] / 2, _ZEROS[:4]


def _both(x: Signals, reading: Reading) -> tuple[np.ndarray, ...]:
    return x["joint_position"], *_hand(x, reading)[:2], x["joint_velocity"], _TWO_ZEROS, reading.torque, _TWO_ZEROS


def _measured(x: Signals) -> np.ndarray:
    return np.concatenate([x["joint_position"], x["joint_velocity"]])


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
        whole = Outlet(self, FrankaRobotState, f"{ROBOT_STATE}/robot_state", 1, carries=arm + tool)
        self._streams.append(Stream(whole, lambda *sample: self._robot_state.write(*sample), ROBOT_STATE))
        own = Outlet(self, JointTrajectoryControllerState, f"{ARM}/controller_state", 1, carries=arm)
        self._streams.append(Stream(own, self._write_controller_state, ARM))
        for name, pose in self.world.task.object_poses().items():
            self._add(
                f"objects/{topic_name(name)}", PoseStamped, _pose(*pose), [*filter(None, pose)], None, OBJECT_RATE
            )
        if moving := self.world.task.object_joints():
            angles = [*moving.values()]
            self._add("objects/joint_states", [*moving], _angles(angles), angles, None, OBJECT_RATE)
        self._cameras = CameraStreams(self, self.world.plant)
        self.listen(JointTrajectory, self.command_topic, 10, self._hear)
        self._sent: tuple[Signals, Reading] | None = None  # the last state, until it has served as feedback
        self._services_node = Services(self, self.get_namespace())

    @functools.cached_property
    def _robot_state(self) -> RobotState:
        return RobotState(self.world.task.robot, self.world.physics.layout.model)

    @functools.cached_property
    def _controller_state(self) -> state_messages.ControllerState:
        return state_messages.ControllerState(self._joints)

    def _write_controller_state(self, x: Signals, reading: Reading, stamp: int) -> bytes:
        return self._controller_state.write(reading.progress, _measured(x), reading.commanded_torque, stamp)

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

        def pack(signals: Signals, reading: Reading, stamp: int) -> bytes:
            return write(np.concatenate(numbers(signals, reading), axis=None), stamp)

        self._streams.append(Stream(outlet, pack, controller))

    def _hear(self, data: bytes) -> None:
        if self._admit(message := deserialize_message(data, JointTrajectory)):
            self.send(message)

    def _start_of(self, message: Any, now: int) -> int:
        """In the world's time, or 0 if it has no stamp."""
        stamp, epoch = nanoseconds_of(message.header.stamp), self.recording.epoch
        if not epoch and stamp > SYSTEM_TIME:  # in lockstep, from a node that does not follow /clock
            stamp = now + max(stamp - time.time_ns(), 0)
        return stamp and stamp - epoch

    def _admit(self, message: Any, refusal: str | None = None) -> bool:
        world, start = self.world, self._start_of(message, now := self.clock())
        rejected = objection(message, self._joints, start and now - start) if ARM in world.active else INACTIVE
        rejected = rejected or refusal
        self.received(
            rejected, names=list(message.joint_names), positions=[point.positions for point in message.points],
            times=[nanoseconds_of(point.time_from_start) / 1e9 for point in message.points],
            measured=world.physics.joints,
        )  # fmt: skip
        return not rejected

    def admit_goal(self, message: Any) -> bool:
        return self._admit(message, LOCKSTEP if not self.recording.epoch else EARLY if self.deaf else None)

    def send(self, message: Any, goal: Goal | None = None) -> None:
        now = self.clock()
        self.world.send(Trajectory.read(message, self._joints), self._start_of(message, now) or None, goal, now)

    def feedback(self, goal: Goal) -> Any:
        """It is made from a state that was sent, so that a stack cannot see past the shifts by reading it."""
        with self.lock:
            if self._sent is None or self._sent[1].progress.goal is not goal:
                return None
            (signals, reading), self._sent = self._sent, None
        stamp = self.recording.epoch + reading.time
        return state_messages.feedback(self._joints, reading.progress, _measured(signals), stamp)

    def _pack(self, stream: Stream, signals: Signals, reading: Reading) -> bytes:
        return stream.write(signals, reading, self.recording.epoch + reading.time)

    def publish(self, signals: Signals, reading: Reading, sent: int) -> None:
        if self.faults["corrupt"]:
            signals = {**signals, "joint_position": signals["joint_position"] * np.nan}
        self._sent = signals, reading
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
