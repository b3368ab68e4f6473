"""Standard messages that a stand-in sends up to a thousand times a second, written in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped, WrenchStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from robustrl_ros.messages.frames import axes
from robustrl_ros.messages.serialised import Template

Writer = Callable[[np.ndarray, int], bytes]
"""Takes a message's numbers end to end, and its stamp."""


def joint_state(names: Sequence[str]) -> Writer:
    """Positions, velocities, efforts."""
    fields = dict.fromkeys(("position", "velocity", "effort"), (0.0,) * len(names))
    return Template(JointState(name=names, **fields), list(fields)).write


def pose(frame: str) -> Writer:
    """Position, then orientation as w, x, y, z."""
    paths = axes("pose.position") + axes("pose.orientation", "wxyz")
    return Template(PoseStamped(header=Header(frame_id=frame)), paths).write


def wrench(frame: str) -> Writer:
    """Force, then torque."""
    return Template(WrenchStamped(header=Header(frame_id=frame)), axes("wrench.force") + axes("wrench.torque")).write


def odometry(frame: str, child: str) -> Writer:
    """A pose, then the linear and angular velocity in the child's frame."""
    paths = axes("pose.pose.position") + axes("pose.pose.orientation", "wxyz")
    paths += axes("twist.twist.linear") + axes("twist.twist.angular")
    return Template(Odometry(header=Header(frame_id=frame), child_frame_id=child), paths).write
