"""A scenario's `hardware`: how the bridge reaches the robot. Its defaults are the `hardware` of the robot's file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, model_validator

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, merged, one_of
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.units import measured_in
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.limits import ArmLimits, LeggedLimits, Limits

WORDS = ("arm", "start", "home", "success", "failure", "void", "stop", "hoisted", "finish", "release", "recover")
"""What an operator can say."""


def ros_name(typed: str) -> str:
    if typed not in ("", "/") and not re.fullmatch(r"/?[A-Za-z_]\w{0,99}(/[A-Za-z_]\w{0,99})*/?", typed, re.ASCII):
        raise InputError(f"a ROS name is made of letters, digits, _ and /, unlike {typed[:80]!r}")
    return typed


Namespace = Annotated[str, AfterValidator(ros_name)]
Topic = Annotated[Namespace, Field(min_length=2, max_length=200)]
"""Under the robot's `namespace`, unless it starts with a slash."""


class CameraTopic(Options):
    topic: Topic | None = None  # cameras/NAME/image_raw. One that ends in /compressed is a CompressedImage
    info: Topic | None = None  # camera_info, beside it
    fit: Annotated[str, one_of("fit", "pad", "crop", "stretch")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _topic_alone(cls, data: Any) -> Any:
        return {"topic": data} if isinstance(data, str) else data


class Hardware(Options):
    """A driver's settings. It names its classes in `drivers/` as `module:Class`, since importing those needs ROS."""

    port: ClassVar[str]
    stand_in: ClassVar[str | None] = None
    stand_in_packages: ClassVar[tuple[str, ...]] = ()  # of messages, which must be importable first
    limits: ClassVar[type[Limits] | None] = None  # where it has more than any robot of its build
    reports: ClassVar[tuple[str, ...]] = ("joint_position", "joint_velocity")  # of the robot's own sensors
    fixed_gains: ClassVar[bool] = False  # its controller takes no gains but those in the robot's file
    homing_poses: ClassVar[tuple[tuple[float, ...], ...]] = ()  # through which it goes to the default pose
    homing_gains: ClassVar[Mapping[str, float]] = {}  # in place of the policy's, until that takes over

    driver: str
    namespace: Namespace = Field("", max_length=100)
    state_topic: Topic
    command_topic: Topic
    dry_run: bool = False
    record: bool | None = None  # put the robot's own state and commands in the bag. By default, where the task asks

    def topic(self, name: str) -> str:
        parts = (name,) if name.startswith("/") else (self.namespace, name)
        return "/" + "/".join(filter(None, (part.strip("/") for part in parts)))

    @property
    def state_name(self) -> str:
        """The state topic's full name."""
        return self.topic(self.state_topic)

    def check(self, robot: Robot) -> None:
        """Refuse a robot file that this driver cannot serve."""
        needs = {"orientation": robot.floating, "tool_position": robot.tool, "gripper_width": robot.gripper}
        for name in (name for name, needed in needs.items() if needed and name not in self.reports):
            raise InputError(f"{self.driver} does not report the {name} of {robot.name}", "driver")

    def camera_topics(self) -> Mapping[str, CameraTopic]:
        return {}

    def steering_limits(self) -> tuple[float, ...] | None:
        """The largest velocity command, where an operator gives it in the task's place."""
        return None


class LeggedHardware(Hardware):
    reports = (*Hardware.reports, "orientation", "angular_velocity")

    standing_policy: str | None = None  # keeps it up between the episodes of a task whose own policy cannot


DRIVERS: Registry[type[Hardware]] = Registry("driver")
register_driver = DRIVERS.register


@register_driver("joint_trajectory")
class TrajectoryHardware(Hardware):
    """Any robot that publishes `JointState` and follows `JointTrajectory`."""

    port = "robustrl_ros.drivers.joint_trajectory.port:TrajectoryPort"

    prefix: str = Field("", max_length=100)  # that the driver puts before each joint's name
    lookahead: float = Field(1.0, ge=0, le=10)  # control periods in which the controller is to reach a target
    homing_speed: Annotated[float, measured_in("rad/s"), Field(gt=0, le=1)] = 0.3


def driver_of(robot: Robot) -> str:
    with within("driver"):
        return choose("driver", merged({}, robot.hardware).get("driver", "joint_trajectory"), DRIVERS)


def load_hardware(robot: Robot, stated: Mapping[str, Any]) -> Hardware:
    driver, settings = driver_of(robot), merged(robot.hardware, stated)
    if str(settings.get("driver", driver)).lower() != driver:
        raise InputError(f"this robot's driver is {driver}, and only its file can name another", "driver")
    (hardware := DRIVERS[driver].build(settings | {"driver": driver})).check(robot)
    return hardware


def load_limits(robot: Robot, stated: Mapping[str, Any]) -> Limits:
    """Each kind of robot has its own keys, so a limit that would not be enforced is an error."""
    kind = DRIVERS[driver_of(robot)].limits or (LeggedLimits if robot.floating else ArmLimits if robot.tool else Limits)
    return kind.build(merged({"caps": {}}, merged(robot.safety, stated)))
