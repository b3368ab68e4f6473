"""What a simulator is given, and what it must do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.state import State
from robustrl_ros.simulators.scene_file import SceneFile

_T = TypeVar("_T")

Values = Mapping[str, np.ndarray]
"""Parameters by name, each of shape (batch, rows, columns)."""


class Scan(NamedTuple):
    """Where a height scan looks."""

    body: str | None  # None for the base
    points: np.ndarray  # (cells, 2), in m along and across the body's heading


class Part(NamedTuple):
    """A body, a site or a joint, by its name in the whole model."""

    kind: str
    name: str


@dataclass(frozen=True)
class Scene:
    """The world in which a task puts its robot.

    :param model: An MJCF or URDF file with the robot in it. A floating robot gets a floor if it has none.
    :param physics_step: In seconds. By default, the longest up to 2 ms that divides the control period.
    :param bodies: The free or mocap bodies to report, as `NAME_position` and, for a free one, `NAME_orientation`.
    :param joints: The scene's own joints to report, each under its name.
    :param copies: For each body to add, the free body of one geom that it copies, and its position.
    :param cameras: The width and height of each camera that is in use, of the robot file's or of the objects'.
    :param camera_rate: In Hz. By default there is a picture at each control step.
    :param max_lead: How far a motor's target may be from its joint, in rad. It needs the robot's `torque_rate`.
    :param self_collision: Whether the limbs hit the body, even where the model lets them pass.
    :param nominal_size: Whether the task computes poses from the nominal kinematics, so that no shift may change them.
    :param held_at: The height at which a floating robot's base is held, as on a stand.
    :param view: The point that a video looks at, then its distance, azimuth and elevation. By default, the robot.
    :param scan: The robot's height scan, if it has one.
    :param objects: The user's own, which are added to the model.
    :param parts: What else to report. A joint is reported under its key, a site as `KEY_position`, and a body as that
        and `KEY_orientation`.
    """

    model: Path
    physics_step: float | None = None
    bodies: tuple[str, ...] = ()
    joints: tuple[str, ...] = ()
    copies: Mapping[str, tuple[str, tuple[float, ...]]] = field(default_factory=dict)
    cameras: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    camera_rate: float | None = None
    max_lead: float | None = None
    self_collision: bool = False
    nominal_size: bool = False
    view: tuple[tuple[float, float, float], float, float, float] | None = None
    scan: Scan | None = None
    objects: SceneFile | None = None
    parts: Mapping[str, Part] = field(default_factory=dict)
    held_at: float | None = None


class Prop(NamedTuple):
    """A thing that cameras see, and that nothing touches."""

    shape: str  # sphere, cylinder or box
    size: float
    position: np.ndarray
    colour: tuple[float, ...]


class RobotState(NamedTuple):
    """Of a floating robot above the origin."""

    height: float
    orientation: np.ndarray
    velocity: np.ndarray  # linear in the world's frame, then angular in the base's
    joints: np.ndarray
    speeds: np.ndarray


class Course(NamedTuple):
    """Terrain across a robot's way."""

    profile: np.ndarray  # as `shifts.course` lays it out
    heading: float  # rad, in which its distances run
    extent: float  # m, of the ground before it, after it and to either side


@dataclass
class Start:
    """How an episode begins.

    :param joint_offsets: From the policy's default pose, or from `state`, in rad.
    :param poses: For bodies of the scene, a position in metres, and for a free one its quaternion after that.
    :param colours: For bodies of the scene, red, green and blue from 0 to 1.
    :param props: What else the cameras see.
    :param given: The observations that stay as they are all episode, such as a goal or an instruction.
    :param moved: The part of the layout that a shift has displaced, if any. It must then overlap nothing.
    :param state: Of a floating robot that does not start standing still. It is lifted out of the ground.
    :param course: Its terrain, if a shift has laid one.
    :param offsets: For the user's objects, how far each starts from its place in their file: x, y, z and yaw.
    """

    joint_offsets: np.ndarray
    poses: dict[str, np.ndarray] = field(default_factory=dict)
    colours: dict[str, tuple[float, ...]] = field(default_factory=dict)
    props: list[Prop] = field(default_factory=list)
    given: dict[str, Any] = field(default_factory=dict)
    moved: str = ""
    state: RobotState | None = None
    course: Course | None = None
    offsets: dict[str, np.ndarray] = field(default_factory=dict)


class Simulator(Protocol):
    """A batch of one robot in one scene."""

    parameters: dict[str, Parameter]
    physics_step: int  # ns
    substeps: int  # in a control period
    ranges: np.ndarray  # (joints, 2)

    def reset(self, starts: Sequence[Start], randoms: Sequence[np.random.Generator], values: Values) -> None:
        """Begin an episode for each start, with `values` in force and every other parameter nominal."""

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> None:
        """Put `values` in force, and take `substeps` physics steps. Controls are (batch, physics steps, ...)."""

    def sense(self, ages: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """All that is true now. With `ages`, only the sensors, that many physics steps ago: a row for each in turn."""

    def get_state(self) -> np.ndarray:
        """(batch, values): all that decides how each episode goes on, but for its parameters."""

    def set_state(self, states: np.ndarray) -> None: ...

    def keep(self, rows: np.ndarray) -> None:
        """Go on with these episodes only."""


def shown_first(pool: Sequence[_T], count: int, shown: int) -> list[_T]:
    """One of the pool for each of `count` episodes. The episode that is `shown` gets the first, which viewers hold."""
    return [*pool[1 : shown + 1], pool[0], *pool[shown + 1 : count]]


class Applied:
    """The parameter values that each simulation of a batch has, so that only what changes is written."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.parameters = parameters
        self.values: State = {}

    def changes(self, values: Values) -> dict[int, dict[str, np.ndarray]]:
        by_row: dict[int, dict[str, np.ndarray]] = {}
        for name, new in values.items():
            if (parameter := self.parameters.get(name)) is None:  # it is the task's
                continue
            old = parameter.nominal if parameter.momentary else self.values.get(name, parameter.nominal)
            for row in (new != old).any(axis=(1, 2)).nonzero()[0].tolist():
                by_row.setdefault(row, {})[name] = new[row]
            self.values[name] = new
        return by_row
