"""A robot file: all that the harness knows of a robot besides its model. docs/robots.md describes the keys."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.interface import Control
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.core.selection import select
from robustrl_ros.core.units import Seconds, measured_in
from robustrl_ros.robots.measured import Measured
from robustrl_ros.robots.motors import Battery, Motor, RealMotors

FORMAT = 1

Angle = Annotated[float, measured_in("rad")]
Length = Annotated[float, measured_in("m")]
Point = tuple[Length, Length, Length]
Names = Annotated[list[str], one_or_many, Field(max_length=200)]


class Joint(Options):
    position: Angle  # at rest
    kp: float = Field(0.0, ge=0)  # 0 where the robot's own controller keeps its gains to itself
    kd: float = Field(0.0, ge=0)
    max_effort: Annotated[float, measured_in("Nm", "N"), Field(gt=0)]
    max_speed: Annotated[float, measured_in("rad/s", "m/s"), Field(gt=0)]
    range: tuple[Angle, Angle]

    @model_validator(mode="after")
    def _rests_in_range(self) -> Joint:
        if not self.range[0] <= self.position <= self.range[1]:
            raise InputError(f"{self.position:g} is not within the joint's range {list(self.range)}", "position")
        return self


class Fall(Options):
    """A robot has fallen when its base is lower than `height`, or leans further than `tilt`."""

    height: Length = Field(gt=0)
    tilt: Annotated[Angle, Field(gt=0, le=np.pi)] | None = None


class Tool(Options):
    """The point of an arm that tasks steer, and the arm's shape as the gate and a VLA compute it."""

    body: str
    position: Point = (0.0, 0.0, 0.0)  # in that body, whose axes it shares
    dh: list[tuple[Length, Length, Angle, Angle]]  # for each joint, Craig's a, d, α and offset. They end at the tool
    outline: list[Point] = Field([(0.0, 0.0, 0.0)], min_length=1)  # the hand's corners, from the tool point
    link_radius: Length = Field(0.0, ge=0)  # of the arm from its elbow on
    damping: float = Field(0.0, ge=0)  # N·m·s/rad, of the joints themselves
    redundant: Names = Field([])  # the joints that scripted experts hold at zero


class Gripper(Options):
    tendon: str  # whose length is the width between the fingers
    fingers: Names  # their joints
    width: Length = Field(gt=0)  # when open
    force: Annotated[float, measured_in("N"), Field(gt=0)]  # from each finger
    depth: Length = Field(gt=0)  # a width that is commanded this far inside an object gives the whole force


class Reflexes(Options):
    """When an arm brakes by itself. Towards a joint's end, it may move at `sqrt(gain * distance) - offset` rad/s."""

    wrench: tuple[float, float, float, float, float, float]  # N and N·m at the tool point
    lag: Seconds = Field(gt=0)  # the time constant of its estimate of external forces
    ends: list[tuple[Angle, Angle]]
    gain: list[float]
    offset: list[float]


class CameraMount(Options):
    body: str
    position: Point
    axes: tuple[float, float, float, float, float, float]  # the image's right, then its up
    field_of_view: float = Field(gt=0, lt=180)  # vertical, in degrees


class Examples(Options):
    """What commands take for this robot where the user names nothing else."""

    task: str | None = None  # a stand-in's scene
    policy: str | None = None  # gives the clean episodes of an environment that has no policy
    scenario: str | None = None  # the task and policy of what `calibrate` writes
    harden: str = "harden"  # the recipe of `train --against`


class Robot(Options):
    format: int = FORMAT
    like: str | None = None  # another robot, whose keys this file starts from
    replaces: Names = Field([])  # the SHA-256 of earlier versions of this file, whose results are still this robot's
    model: Path | None = None
    efforts_from_model: bool = False  # simulate the torque limits of the model's joints, in place of `max_effort`
    checked: bool = True  # a draft says false, and cannot drive a real robot until someone has checked its limits
    rate: Annotated[float, measured_in("Hz"), Field(ge=1, le=2000)]  # for a policy that states none
    joints: dict[str, Joint] = Field(min_length=1, max_length=200)
    locked: Names = Field([])  # those of `joints` that are fixed at the model's zero, and so are none of its own
    measured: Measured | None = None
    groups: dict[str, Names] = Field({}, max_length=200)
    motors: dict[str, Motor] = Field({}, max_length=200)  # by type
    battery: Battery | None = None
    real_motors: RealMotors = RealMotors.build({})
    cost_joints: Names | None = None  # whose nearness to their limits is an episode's cost: all
    trunk: str | None = None  # the body that is pushed and carries a load: the base, or an arm's last link
    floating: bool = False
    imu: Point = (0.0, 0.0, 0.0)  # in the base, whose axes it shares
    feet: Names = Field([])
    fall: Fall | None = None
    solid: Names = Field([])  # the bodies that hit each other under `self_collision`: all that touch anything
    tracked: Names = Field([])  # the bodies whose errors `track` reports: all that have a joint
    tool: Tool | None = None
    gripper: Gripper | None = None
    torque_rate: float | None = Field(None, gt=0)  # N·m/s. With it, the robot adds gravity's torque to the motors'
    reflexes: Reflexes | None = None
    cameras: dict[str, CameraMount] = Field({}, max_length=8)
    scenes: dict[str, Path] = Field({})  # by task: an MJCF with the robot in it
    levels: str | None = None
    examples: Examples = Examples.build({})
    hardware: dict[str, Any] = Field({})  # the defaults of a scenario's keys of these names
    safety: dict[str, Any] = Field({})

    _reference: str = ""
    _file: Path = Path()
    _document: Document = Document("")
    _like: Robot | None = None
    _assumptions: list[str] = []  # noqa: RUF012 - pydantic copies it

    @model_validator(mode="after")
    def _consistent(self) -> Robot:
        if self.floating != (self.fall is not None):
            raise InputError("a `floating` robot needs this key, and a fixed one takes none", "fall")
        for key in ("imu", "feet", "solid", "tracked", "locked", "measured"):
            if key in self.model_fields_set and not self.floating:
                raise InputError("this is for a robot with `floating: true`", key)
        for key in ("gripper", "torque_rate", "reflexes", "scenes"):
            if getattr(self, key) and not self.tool:
                raise InputError("this is for an arm, and needs its `tool`", key)
        if self.tool and self.floating:
            raise InputError("this is for an arm on a fixed base", "tool")
        columns = {("tool", "dh"): self.tool.dh} if self.tool else {}
        columns |= {
            ("reflexes", key): getattr(self.reflexes, key) for key in ("ends", "gain", "offset") if self.reflexes
        }
        for place, column in columns.items():
            if len(column) != len(self.joints):
                raise InputError(f"expected an entry for each of {len(self.joints)} joints, not {len(column)}", *place)
        names = list(self.joints)
        for group, patterns in self.groups.items():
            with within("groups", group):
                self.groups[group] = [names[index] for index in select("joint", patterns, names)]
        with within("cost_joints"):
            self.indices(self.cost_joints)
        for name, motor in self.motors.items():
            with within("motors", name, "joints"):
                motor.joints = [names[index] for index in self.indices(motor.joints)]
                if taken := [joint for joint in motor.joints if self.motor_of(joint) is not motor]:
                    raise InputError(f"{taken[0]} has another type of motor already")
        self._check_real_motors()
        self._drop_locked()
        with within("measured", "joints"):
            if self.measured:
                self.measured.joints = {self.joint(name): own for name, own in self.measured.joints.items()}
        return self

    def _drop_locked(self) -> None:
        if not self.locked:
            return

        def free(names: list[str]) -> list[str]:
            return [name for name in names if name not in self.locked]

        joints = list(self.joints)
        with within("locked"):
            self.locked = [joints[index] for index in self.indices(self.locked)]
            if not free(joints):
                raise InputError("no joint is left")
        self.cost_joints = self.cost_joints and free([joints[index] for index in self.indices(self.cost_joints)])
        self.groups = {group: free(names) for group, names in self.groups.items() if free(names)}
        for motor in self.motors.values():
            motor.joints = free(motor.joints)
        self.motors = {name: motor for name, motor in self.motors.items() if motor.joints}
        self.joints = {name: self.joints[name] for name in free(joints)}

    def with_real_motors(self, changes: RealMotors) -> Robot:
        """A copy, in which the keys that `changes` gives take the place of the file's."""
        real = self.real_motors.model_copy(update=changes.model_dump(exclude_none=True))
        robot = self.model_copy(update={"real_motors": real})
        robot._check_real_motors()
        return robot

    def _check_real_motors(self) -> None:
        for key, value in self.real_motors:
            for needed in ("motors", "battery") if key == "charge" else ("motors",):
                if value is not None and value is not False and not getattr(self, needed):
                    raise InputError(f"this needs the robot file's `{needed}`", "real_motors", key)
        if self.real_motors.curves is False and self.real_motors.charge is not None:
            raise InputError("a battery acts through the curves, so they cannot be off", "real_motors", "curves")

    def motor_of(self, joint: str) -> Motor | None:
        return next((motor for motor in self.motors.values() if joint in motor.joints), None)

    @property
    def reference(self) -> str:
        """What `load_robot` takes to give this robot again: its name, or the absolute path of its file."""
        return self._reference

    @property
    def file(self) -> Path:
        """Its robot file, or the model that it was drafted from."""
        return self._file

    @property
    def files(self) -> list[Path]:
        """That, and the files of the robots that it is `like`."""
        return [self._file, *(self._like.files if self._like else ())]

    @property
    def document(self) -> Document:
        """Where it was written, for placing errors."""
        return self._document

    @property
    def name(self) -> str:
        return self._file.stem

    @property
    def assumptions(self) -> list[str]:
        """What drafting it from a model had to guess, a sentence each."""
        return self._assumptions

    @property
    def command_delay(self) -> float:
        """The seconds that it was measured to take, from a command to its motors."""
        return self.measured.command_delay.value if self.measured and self.measured.command_delay else 0.0

    @property
    def rest(self) -> Control:
        return Control(self.rate, self.column("position"), self.column("kp"), self.column("kd"))

    def column(self, field: str) -> np.ndarray:
        """One setting of every joint, in the robot's order."""
        return np.array([getattr(joint, field) for joint in self.joints.values()])

    def indices(self, patterns: list[str] | None) -> np.ndarray:
        """Of the joints that these names, patterns and groups pick. None picks all."""
        picked = [name for pattern in patterns or () for name in self.groups.get(pattern, [pattern])]
        return np.arange(len(self.joints)) if patterns is None else select("joint", picked, list(self.joints))

    def joint(self, typed: str) -> str:
        """The joint's own name; the user may leave `_joint` off."""
        known = {name.lower() for name in self.joints}
        short = typed.lower() not in known and f"{typed.lower()}_joint" in known
        return choose("joint", f"{typed}_joint" if short else typed, self.joints)
