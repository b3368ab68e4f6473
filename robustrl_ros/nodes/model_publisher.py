"""What RViz draws of a simulation: its tf tree, its URDF, and the poses of the tool and the objects.

All of it is true state, which no shift on the sensors has touched. Nothing is computed while nobody listens.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header, String

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.cdr import serialise
from robustrl_ros.messages.definitions import types_of
from robustrl_ros.messages.frames import axes
from robustrl_ros.messages.serialised import FieldMap, Template
from robustrl_ros.nodes.tf_message import tf_message_type
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.urdf import WORLD, Link, LinkTree, shape_of
from robustrl_ros.tasks.base import Task

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TF_DEPTH = 100  # as tf2's own broadcaster has
_UNTURNED = np.array([1.0, 0, 0, 0])


def frame_prefix(node: Node) -> str:
    """What keeps its frames apart from all others on a shared `/tf`, such as `robustrl/`."""
    return f"{node.get_namespace().strip('/') or 'robustrl'}/"


class _Transforms:
    """A serialised `TFMessage`, in which only the poses and the stamps change."""

    def __init__(self, links: Sequence[Link]) -> None:
        kind = tf_message_type()
        transforms = [TransformStamped(header=Header(frame_id=x.parent), child_frame_id=x.name) for x in links]
        self._data = serialise(kind(transforms=transforms))
        fields = FieldMap(types_of(kind), "", bytes(self._data))
        place = "transforms.transform"
        self._poses = fields.joined(axes(f"{place}.translation") + axes(f"{place}.rotation", "wxyz"))
        self._stamps = [fields.numbers[f"transforms.header.stamp.{part}"] for part in ("sec", "nanosec")]

    def write(self, poses: np.ndarray, stamp: int) -> bytes:
        self._poses.write(self._data, poses.T.ravel())
        for numbers, part in zip(self._stamps, divmod(stamp, SECOND), strict=True):
            numbers.write(self._data, np.array(part))
        return bytes(self._data)


class ModelPublisher:
    """Publishes `tf`, `tf_static` and `robot_description` in a node's namespace. Its owner calls `publish`."""

    def __init__(self, node: Node, robot: Robot | None, prefix: str = "") -> None:
        """With a `prefix` before each frame's name, the transforms go to `/tf` and `/tf_static` in any namespace."""
        self._robot, self._prefix = robot, prefix
        self._description = node.create_publisher(String, "robot_description", LATCHED)
        self._tf = self._tf_static = None
        if kind := tf_message_type():
            self._tf = node.create_publisher(kind, "/tf" if prefix else "tf", TF_DEPTH)
            self._tf_static = node.create_publisher(kind, "/tf_static" if prefix else "tf_static", LATCHED)
        else:
            node.get_logger().warning("tf2_msgs is not installed, so there is no /tf")
        self.publishers = [each for each in (self._description, self._tf, self._tf_static) if each]
        self._shape, self._stamp = b"", -1
        self._meshes: tempfile.TemporaryDirectory[str] | None = None

    def publish(self, model: Any, data: Any, stamp: int) -> None:
        """`stamp` is in nanoseconds. MuJoCo's `model` and `data` are only read."""
        heard = [each for each in self.publishers if each.get_subscription_count()]
        if not heard:
            return
        if (shape := shape_of(model)) != self._shape:
            self._shape, self._tree, self._described = shape, LinkTree(model, self._robot, self._prefix), False
            if self._tf_static:
                self._moving, fixed = _Transforms(self._tree.moving), self._tree.fixed
                self._tf_static.publish(_Transforms(fixed).write(np.array([link.origin for link in fixed]), stamp))
        if self._description in heard and not self._described:
            self._meshes = self._meshes or tempfile.TemporaryDirectory(prefix="robustrl-meshes-")
            self._description.publish(String(data=self._tree.urdf(Path(self._meshes.name))))
            self._described = True
        if self._tf and self._tf in heard and stamp != self._stamp:  # tf2 warns of a stamp that comes twice
            self._stamp = stamp
            self._tf.publish(self._moving.write(self._tree.poses(data), stamp))

    def close(self) -> None:
        if self._meshes:
            self._meshes.cleanup()


class PosePublisher:
    """Publishes `tool_pose` and `objects/NAME`, in the world's frame."""

    def __init__(self, node: Node, task: Task, prefix: str = "") -> None:
        topics = {f"objects/{topic_name(name)}": signals for name, signals in task.object_poses().items()}
        topics |= {"tool_pose": ("tool_position", "tool_orientation")} if task.robot.tool else {}
        self._poses = [(node.create_publisher(PoseStamped, topic, 10), *signals) for topic, signals in topics.items()]
        paths = axes("pose.position") + axes("pose.orientation", "wxyz")
        self._template = Template(PoseStamped(header=Header(frame_id=prefix + WORLD)), paths)

    def publish(self, signals: Signals, stamp: int) -> None:
        """`signals` are the plant's own, for a batch of one."""
        for publisher, position, orientation in self._poses:
            if publisher.get_subscription_count():
                pose = (signals[position], signals[orientation] if orientation else _UNTURNED)
                publisher.publish(self._template.write(np.concatenate(pose, axis=None), stamp))


def topic_name(name: str) -> str:
    """ROS takes only letters, digits and single underscores, with a letter first."""
    plain = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
    return plain if plain[:1].isalpha() else f"object_{plain}"
