"""The `hardware` keys of an arm under franka_ros2."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import Seconds, measured_in
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import CameraTopic, Topic, TrajectoryHardware, register_driver


@register_driver("franka")
class FrankaHardware(TrajectoryHardware):
    """franka_ros2, with the Franka Hand."""

    port = "robustrl_ros.drivers.franka.port:FrankaPort"
    stand_in = "robustrl_ros.drivers.franka.stand_in:FrankaStandIn"
    stand_in_packages = ("control_msgs", "franka_msgs", "controller_manager_msgs")
    reports = (*TrajectoryHardware.reports, "gripper_width", "tool_position", "tool_orientation")
    fixed_gains = True

    cameras: dict[str, CameraTopic] = Field({})
    controller: Topic = "fr3_arm_controller"
    gripper: Topic = "franka_gripper"
    wrench_topic: Topic = "franka_robot_state_broadcaster/external_wrench_in_base_frame"
    objects: Topic = "objects"
    base_frame: str = "fr3_link0"
    grip_force: Annotated[float, measured_in("N"), Field(gt=0, le=70)] = 40.0
    action_timeout: Seconds = Field(15.0, ge=1)  # for the hand to open, and for each step of a recovery

    def check(self, robot: Robot) -> None:
        super().check(robot)
        if not (robot.gripper and robot.model and len(robot.joints) == 7):
            raise InputError(f"{robot.name} needs 7 joints, a `model`, a `tool` and a `gripper`", "driver")

    def camera_topics(self) -> Mapping[str, CameraTopic]:
        return self.cameras
