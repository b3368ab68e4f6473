"""The `hardware` and `safety` keys of a robot that speaks Unitree's low-level messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import one_of
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import LeggedHardware, Topic, register_driver
from robustrl_ros.robots.limits import Check, LeggedLimits
from robustrl_ros.robots.robot_file import load_robot

BUTTONS = ("r1", "l1", "start", "select", "r2", "l2", "f1", "f2", "a", "b", "x", "y", "up", "right", "down", "left")
NO_DEADMAN = "none"
FOLDED = (0.0, 1.36, -2.65) * 4  # the pose through which Unitree's example stands a Go2 up
STANDING_GAINS = {"kp": 60.0, "kd": 5.0}  # and its gains


class UnitreeLimits(LeggedLimits):
    max_casing_temperature: float = Field(85.0, le=85)  # °C. Unitree's own limit for the G1
    deadman: str = "r1"

    @field_validator("deadman", mode="before")
    @classmethod
    def _button_or_none(cls, typed: Any) -> str:
        if str(typed).strip().lower() in ("off", "no", "false"):
            return NO_DEADMAN
        return choose("button", typed, [*(b for b in BUTTONS if b not in ("start", "select", "a")), NO_DEADMAN])

    def deadman_button(self, dry_run: bool) -> str | None:
        """A dry run moves nothing, so it needs the button only if the scenario names one."""
        unneeded = self.deadman == NO_DEADMAN or (dry_run and "deadman" not in self.model_fields_set)
        return None if unneeded else self.deadman

    def driver_checks(self, state: Signals) -> Iterator[Check]:
        if "motor_fault" in state:
            yield state["motor_fault"] == 0, state["motor_fault"], "the motor of {joint} reports fault {value:.0f}"
            for part in (part for part in ("casing", "winding") if f"{part}_temperature" in state):
                name = f"{part}_temperature"
                sentence = f"the {part} of {{joint}} is at {{value:.0f}} °C (`max_{name}`)"
                yield state[name] <= getattr(self, f"max_{name}"), state[name], sentence
            yield state["deadman"] != 0, state["deadman"], f"the dead-man button {self.deadman} is not held"


class G1Limits(UnitreeLimits):
    max_winding_temperature: float = Field(120.0, le=120)


class UnitreeHardware(LeggedHardware):
    bundled: ClassVar[tuple[str, ...]]  # the robots that it drives. The first has every motor

    odometry_topic: Topic = "odom"  # read only where the policy needs the base's velocity or position
    commands: Annotated[str, one_of("source of commands", "task", "remote", "cmd_vel")] = "task"
    cmd_vel_topic: Topic = "cmd_vel"
    max_command: tuple[Annotated[float, Field(ge=0, le=3)], ...] = Field((0.5, 0.3, 0.2), min_length=3, max_length=3)

    @classmethod
    def variant(cls, robot: Robot) -> str:
        """The messages number the motors, so a joint in another place would get another motor's command."""
        for name in cls.bundled:
            if robot.floating and list(robot.joints) == list(load_robot(name).joints):
                return name
        known = " or ".join(cls.bundled)
        raise InputError(f"{robot.name} must float, and have the joints of {known} in their order", "driver")

    @classmethod
    def slots(cls, robot: Robot) -> np.ndarray:
        """Each joint's place among a message's motors."""
        motors = list(load_robot(cls.bundled[0]).joints)
        return np.array([motors.index(joint) for joint in robot.joints])

    def check(self, robot: Robot) -> None:
        super().check(robot)
        self.variant(robot)

    def steering_limits(self) -> tuple[float, ...] | None:
        return None if self.commands == "task" else self.max_command


@register_driver("unitree_g1")
class G1Hardware(UnitreeHardware):
    """The G1's own `lowstate` and `lowcmd`."""

    port = "robustrl_ros.drivers.unitree.g1_port:G1Port"
    stand_in = "robustrl_ros.drivers.unitree.g1_stand_in:G1StandIn"
    stand_in_packages = ("unitree_hg", "unitree_api")
    limits, bundled = G1Limits, ("g1", "g1_locked_waist", "g1_23dof")


@register_driver("unitree_go2")
class Go2Hardware(UnitreeHardware):
    """The Go2's own `lowstate` and `lowcmd`."""

    port = "robustrl_ros.drivers.unitree.go2_port:Go2Port"
    stand_in = "robustrl_ros.drivers.unitree.go2_stand_in:Go2StandIn"
    stand_in_packages = ("unitree_go", "unitree_api")
    limits, bundled = UnitreeLimits, ("go2",)
    homing_poses, homing_gains = (FOLDED,), STANDING_GAINS

    check_crc: bool = True  # of the state
