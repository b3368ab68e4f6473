"""An FR3 under franka_ros2: besides the joints, its hand, its contact force, and the objects of the task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.joint_trajectory.port import TrajectoryPort
from robustrl_ros.robots.franka.settings import FrankaHardware

if TYPE_CHECKING:
    from robustrl_ros.drivers.camera_feed import CameraFeed
    from robustrl_ros.drivers.franka.actions import Hand, Recovery

DRAWER = "drawer_joint"


def _xyz(vector: Any) -> np.ndarray:
    return np.array([vector.x, vector.y, vector.z])


class FrankaPort(TrajectoryPort):
    packages = ("franka_msgs", "controller_manager_msgs")
    silence_hint = ", as after a reflex"
    procedures: ClassVar = {"recover": ("recovering", ("disarmed", "stopped"))}
    hardware: FrankaHardware
    _hand: Hand | None = None
    _recovery: Recovery | None = None
    _feeds: Sequence[CameraFeed] = ()
    _readers: Sequence[tuple[Inbox, Any]] = ()

    def equip(self, spun: Node | None, observations: Sequence[str], reads: frozenset[str], dt: float) -> None:
        from robustrl_ros.drivers.franka.actions import Hand, Recovery
        from robustrl_ros.simulators.nominal_arm import NominalArm

        super().equip(spun, observations, reads, dt)
        hardware, self._arm = self.hardware, NominalArm(self.robot)
        self._flaws: dict[str, str] = {}
        sources: list[tuple[Any, str, Any]] = [
            (WrenchStamped, hardware.wrench_topic, self._read_wrench),
            (JointState, f"{hardware.gripper}/joint_states", self._read_fingers),
        ]
        for thing in (name for name in ("handle", "object") if f"{name}_position" in observations):
            sources.append((PoseStamped, f"{hardware.objects}/{thing}", partial(self._read_pose, thing=thing)))
        if "drawer_opening" in observations:
            sources.append((JointState, f"{hardware.objects}/joint_states", self._read_drawer))
        self._readers = [(Inbox(self.node, kind, hardware.topic(topic)), read) for kind, topic, read in sources]
        self.needed += [inbox for inbox, _ in self._readers]
        if not hardware.dry_run:
            self._hand, self._recovery = Hand(spun or self.node, hardware), Recovery(spun or self.node, hardware)

    def watch(self, cameras: Mapping[str, Signal], dt: float) -> None:
        from robustrl_ros.drivers.camera_feed import CameraFeed

        self._feeds = [CameraFeed(self.node, self.hardware, name, signal, dt) for name, signal in cameras.items()]
        self.needed += [feed.inbox for feed in self._feeds]

    def _read_wrench(self, message: Any) -> str:
        return self._keep(contact_force=np.array([np.linalg.norm(_xyz(message.wrench.force))]))

    def _read_fingers(self, message: Any) -> str:
        if len(message.position) != 2:
            return f"it has {len(message.position)} positions, not one for each finger"
        return self._keep(gripper_width=np.array([sum(message.position)]))

    def _read_pose(self, message: Any, thing: str) -> str:
        if message.header.frame_id != self.hardware.base_frame:
            return f"its frame is {message.header.frame_id!r}, not {self.hardware.base_frame} (`base_frame`)"
        turn = message.pose.orientation
        pose = {"position": _xyz(message.pose.position), "orientation": np.array([turn.w, *_xyz(turn)])}
        return self._keep(**{f"{thing}_{part}": x for part, x in pose.items()})

    def _read_drawer(self, message: Any) -> str:
        if DRAWER not in message.name[: len(message.position)]:
            return f"it has no joint {DRAWER}; its joints are {', '.join(message.name) or 'not named'}"
        return self._keep(drawer_opening=np.array([message.position[message.name.index(DRAWER)]]))

    def _keep(self, **signals: np.ndarray) -> str:
        if not all(np.isfinite(x).all() for x in signals.values()):
            return "its values are not finite"
        self.signals.update(signals)
        return ""

    def poll(self) -> None:
        super().poll()
        for inbox, read in self._readers:
            if message := inbox.newest():
                self._flaws[inbox.topic] = read(message)
        for feed in self._feeds:
            feed.poll()
            self.signals[feed.name], self.cameras[feed.name] = feed.frame, feed.info
            self._flaws[feed.inbox.topic] = feed.flaw
        if self._readers and "joint_position" in self.signals:
            self._arm.move(self.signals["joint_position"])
            self.signals.update(tool_position=self._arm.position.copy(), tool_orientation=self._arm.orientation.copy())

    def fault(self) -> str:
        flaw = next((f"{topic} cannot be used: {flaw}" for topic, flaw in self._flaws.items() if flaw), "")
        if self._hand and self._hand.fault:  # told once, so that the operator can arm again
            flaw, self._hand.fault = self._hand.fault, ""
        return flaw

    def problems(self) -> list[str]:
        return super().problems() + (self._hand.problems() if self._hand else [])

    def send(self, command: Signals, stalled: Callable[[], object]) -> None:
        super().send(command, stalled)
        if self._hand and "gripper" in command and not stalled():
            self._hand.follow(bool(command["gripper"][0] > 0.5))

    def prepare(self) -> Iterator[None]:
        if self._hand:
            yield from self._hand.let_go()

    def recover(self) -> Iterator[None]:
        if self._recovery:
            yield from self._recovery.run()
