"""Standard messages that a stand-in sends up to a thousand times a second, written in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from robustrl_ros.messages.cdr import MARK, Stencil

Writer = Callable[[np.ndarray, int], bytes]
"""Takes a message's numbers end to end, and its stamp."""


def _writer(message: Any, frame: str, *parts: tuple[Any, str]) -> Writer:
    message.header.frame_id = frame
    places = [(part, axis) for part, axes in parts for axis in axes]
    for number, (part, axis) in enumerate(places):
        setattr(part, axis, MARK + number)
    return Stencil(message, len(places)).write


def joint_state(names: Sequence[str]) -> Writer:
    """Positions, velocities, efforts."""
    position, velocity, effort = (MARK + np.arange(3 * len(names))).reshape(3, -1).tolist()
    return Stencil(JointState(name=names, position=position, velocity=velocity, effort=effort), 3 * len(names)).write


def pose(frame: str) -> Writer:
    """Position, then orientation as w, x, y, z."""
    message = PoseStamped()
    return _writer(message, frame, (message.pose.position, "xyz"), (message.pose.orientation, "wxyz"))


def wrench(frame: str) -> Writer:
    """Force, then torque."""
    message = WrenchStamped()
    return _writer(message, frame, (message.wrench.force, "xyz"), (message.wrench.torque, "xyz"))


def odometry(frame: str, child: str) -> Writer:
    """A pose, then the linear and angular velocity in the child's frame."""
    message = Odometry(child_frame_id=child)
    at, twist = message.pose.pose, message.twist.twist
    return _writer(
        message, frame, (at.position, "xyz"), (at.orientation, "wxyz"), (twist.linear, "xyz"), (twist.angular, "xyz")
    )
