"""A scenario's `hardware`: how the bridge reaches the robot. Its defaults are the `hardware` of the robot's file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, merged, one_of
from robustrl_ros.core.units import Seconds, measured_in
from robustrl_ros.robots.robot_file import Robot

BUTTONS = ("r1", "l1", "start", "select", "r2", "l2", "f1", "f2", "a", "b", "x", "y", "up", "right", "down", "left")


WORDS = ("arm", "start", "home", "success", "failure", "void", "stop", "hoisted", "finish", "release", "recover")
"""What an operator can say."""


def ros_name(typed: str) -> str:
    if typed not in ("", "/") and not re.fullmatch(r"/?[A-Za-z_]\w{0,99}(/[A-Za-z_]\w{0,99})*/?", typed, re.ASCII):
        raise InputError(f"a ROS name is made of letters, digits, _ and /, unlike {typed[:80]!r}")
    return typed


Namespace = Annotated[str, AfterValidator(ros_name)]
Topic = Annotated[Namespace, Field(min_length=2, max_length=200)]
"""Under the robot's `namespace`, unless it starts with a slash."""


class Hardware(Options):
    driver: str
    namespace: Namespace = Field("", max_length=100)
    state_topic: Topic
    command_topic: Topic
    dry_run: bool = False

    def topic(self, name: str) -> str:
        parts = (name,) if name.startswith("/") else (self.namespace, name)
        return "/" + "/".join(filter(None, (part.strip("/") for part in parts)))

    @property
    def state_name(self) -> str:
        """The state topic's full name."""
        return self.topic(self.state_topic)


class G1Hardware(Hardware):
    odometry_topic: Topic = "odom"  # read only where the policy needs the base's velocity
    commands: Annotated[str, one_of("source of commands", "task", "remote", "cmd_vel")] = "task"
    cmd_vel_topic: Topic = "cmd_vel"
    max_command: tuple[Annotated[float, Field(ge=0, le=3)], ...] = Field((0.5, 0.3, 0.2), min_length=3, max_length=3)


class TrajectoryHardware(Hardware):
    prefix: str = Field("", max_length=100)  # that the driver puts before each joint's name
    lookahead: float = Field(1.0, ge=0, le=10)  # control periods in which the controller is to reach a target
    homing_speed: Annotated[float, measured_in("rad/s"), Field(gt=0, le=1)] = 0.3


class CameraTopic(Options):
    topic: Topic | None = None  # cameras/NAME/image_raw. One that ends in /compressed is a CompressedImage
    info: Topic | None = None  # camera_info, beside it
    fit: Annotated[str, one_of("fit", "pad", "crop", "stretch")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _topic_alone(cls, data: Any) -> Any:
        return {"topic": data} if isinstance(data, str) else data


class FrankaHardware(TrajectoryHardware):
    cameras: dict[str, CameraTopic] = Field({})
    controller: Topic = "fr3_arm_controller"
    gripper: Topic = "franka_gripper"
    wrench_topic: Topic = "franka_robot_state_broadcaster/external_wrench_in_base_frame"
    objects: Topic = "objects"
    base_frame: str = "fr3_link0"
    grip_force: Annotated[float, measured_in("N"), Field(gt=0, le=70)] = 40.0
    action_timeout: Seconds = Field(15.0, ge=1)  # for the hand to open, and for each step of a recovery


_DRIVERS: dict[str, type[Hardware]] = {
    "unitree_g1": G1Hardware,
    "franka": FrankaHardware,
    "joint_trajectory": TrajectoryHardware,
}


def driver_of(robot: Robot) -> str:
    with within("driver"):
        return choose("driver", merged({}, robot.hardware).get("driver", "joint_trajectory"), _DRIVERS)


def load_hardware(robot: Robot, stated: Mapping[str, Any]) -> Hardware:
    driver, settings = driver_of(robot), merged(robot.hardware, stated)
    if str(settings.get("driver", driver)).lower() != driver:
        raise InputError(f"this robot's driver is {driver}, and only its file can name another", "driver")
    return _DRIVERS[driver].build(settings | {"driver": driver})
