"""What `joint_trajectory_controller` says of itself: `controller_state`, and its action's feedback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from control_msgs.msg import JointTrajectoryControllerState
from trajectory_msgs.msg import JointTrajectoryPoint

from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.joint_trajectory.execution import Progress
from robustrl_ros.messages.serialised import Template
from robustrl_ros.nodes import wire

_FIELDS = ("positions", "velocities", "accelerations")
_FILLED = {"reference": _FIELDS, "feedback": _FIELDS[:2], "error": _FIELDS[:2], "output": ("effort",)}


class ControllerState:
    """Of a controller that reads position and velocity, and commands effort."""

    def __init__(self, joints: Sequence[str]) -> None:
        zeros = [0.0] * len(joints)
        points = {name: JointTrajectoryPoint(**dict.fromkeys(fields, zeros)) for name, fields in _FILLED.items()}
        message = JointTrajectoryControllerState(joint_names=joints, **points)
        if hasattr(message, "speed_scaling_factor"):  # which older releases lack
            message.speed_scaling_factor = 1.0
        self._template = Template(message, [f"{name}.{field}" for name in _FILLED for field in _FILLED[name]])
        self._set_time = self._template.time_setter(["reference.time_from_start", "feedback.time_from_start"])

    def write(self, progress: Progress, measured: np.ndarray, effort: np.ndarray, stamp: int) -> bytes:
        """`measured` is (position | velocity, joints)."""
        reference = progress.reference
        self._set_time(progress.time_from_start)
        numbers = np.concatenate([reference[:3], measured, reference[:2] - measured, effort], axis=None)
        return self._template.write(numbers, stamp)


def feedback(joints: Sequence[str], progress: Progress, measured: np.ndarray, stamp: int) -> Any:
    reference, elapsed = progress.reference, progress.time_from_start

    def point(rows: np.ndarray, time: int) -> Any:
        when = Duration(sec=time // SECOND, nanosec=time % SECOND)
        return JointTrajectoryPoint(time_from_start=when, **dict(zip(_FIELDS, rows.tolist(), strict=False)))

    message = FollowJointTrajectory.Feedback(
        joint_names=joints,
        desired=point(reference, elapsed),
        actual=point(measured, elapsed),
        error=point(reference[:2] - measured, 0),
    )
    message.header.stamp = wire.to_time(stamp)
    return message
