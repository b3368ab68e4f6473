"""A task: how an episode starts, what is commanded, the reward, the end, and the metrics."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Signal
from robustrl_ros.core.options import Options
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.motors import RealMotors
from robustrl_ros.simulators.base import Scene, Start
from robustrl_ros.simulators.scene_file import SceneFile
from robustrl_ros.tasks.user_scene import Spread, UserScene

MAX_STEPS = 10_000_000

Extremes = tuple[float, float | None]
"""How low and how high a failure may take a metric. None where it takes it no higher than other episodes do."""


class Route(NamedTuple):
    """The farthest point to which an episode's commands lead."""

    heading: float  # rad
    distance: float  # m
    uncrossable: str = ""  # why a robot that follows them need not get there


class Scoring(Options):
    """What a robot's task and a Gymnasium environment's share: how an episode is scored, from its signals alone."""

    metrics: ClassVar[dict[str, str]] = {}  # its own columns, with their units
    extremes: ClassVar[dict[str, Extremes]] = {}  # of the metrics for which they are known
    cost_budget: ClassVar[float | None] = None
    logs: ClassVar[tuple[str, ...]] = ()  # further columns that `score` gives, and that are not averaged

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        """Take in a frame.

        :param signals: The undisrupted signals, batch first.
        :param state: Its running totals, as batch-first arrays. It is empty at an episode's first frame.
        :param dt: The seconds since the last frame, of shape (batch,).
        """

    def score(self, signals: Signals, state: State) -> Signals:
        """`success` and the `metrics`, each of shape (batch,), were the episodes to end at the last frame tallied."""
        raise NotImplementedError

    def scored(self) -> dict[str, str]:
        """Its `metrics`, where they depend on its options."""
        return self.metrics

    def known_extremes(self) -> dict[str, Extremes]:
        """Its `extremes`, where they depend on its options."""
        return self.extremes

    def why_missing(self, metric: str) -> str:
        """Empty where its episodes are scored on it, by the task or by an operator."""
        return ""

    def returns(self, duration: float) -> Extremes:
        """The extremes of the return, in an episode of that many seconds."""
        raise NotImplementedError

    def level_file(self) -> str:
        """Its levels and axes: a name in `config/levels/`, or a path."""
        raise NotImplementedError

    def axes(self) -> dict[str, dict[str, Any]]:
        """Those that follow from its options, as a file of levels would state them."""
        return {}

    def has_cameras(self) -> bool:
        return False

    def usual_axes(self) -> tuple[str, ...]:
        """Those that `margins` takes by default, besides those of every task."""
        return ()

    def side_by_side(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        """`seeds` in batches that its plant can run."""
        return [seeds]

    def batch_size(self, wanted: int) -> int:
        """`wanted`, or as many episodes as its plant can run."""
        return len(self.side_by_side(range(wanted))[0])

    def locate(self, folder: Path) -> None:
        """Make the paths among the options absolute."""

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        """The policy reads an instruction, and these cameras at this width and height. Fill in the options left out."""

    def assumptions(self) -> list[str]:
        """What neither its options nor their files say, a sentence each."""
        return []

    def files(self) -> list[Path]:
        """The model files whose hashes go into the manifest."""
        return []


POLICY, STANDING_POLICY, HOIST = "policy", "standing policy", "hoist"


class Task(Scoring):
    """What a robot is to do. Annotated fields are the scenario's `task_options`.

    A subclass writes `score`, and whichever other methods it needs. They all work from signals, which are batch
    first, so one task serves a simulator, a stand-in and a real robot. What a real robot cannot know is NaN.
    """

    model_config = ConfigDict(serialize_by_alias=True)
    needs: ClassVar[tuple[str, ...]] = ()  # options that have no default, and that the policy or the user must give
    kept_up_by: ClassVar[str] = POLICY  # what keeps a real legged robot from falling between episodes

    duration: Seconds = 10.0
    real_motors: RealMotors | None = None  # changes to the robot file's
    scene_file: Path | None = Field(None, alias="scene")  # an MJCF of the user's objects, to add to `scene()`
    scene_keyframe: str | None = None
    scene_table: bool | None = None
    scene_spread: dict[str, Spread] | None = None

    _robot: Robot
    _name: str
    _user_scene: UserScene | None = None

    @model_validator(mode="after")
    def _scene_is_given(self) -> Task:
        for key in ("scene_keyframe", "scene_table", "scene_spread"):
            if getattr(self, key) is not None and self.scene_file is None:
                raise InputError("there is no `scene` for it to act on", key)
        return self

    @property
    def robot(self) -> Robot:
        return self._robot

    @property
    def name(self) -> str:
        """As `ROBOT/TASK`."""
        return f"{self._robot.name}/{self._name}"

    @property
    def user_scene(self) -> UserScene | None:
        """It is read on first use, which must come after `locate`."""
        if self.scene_file and self._user_scene is None:
            if self.robot.floating:
                raise InputError("this is for a robot on a fixed base; a legged one takes a whole `model`", "scene")
            file = SceneFile(self.scene_file, self.robot, self.scene_keyframe, self.scene_table)
            self._user_scene = UserScene(file, self.scene_spread or {})
        return self._user_scene

    def locate(self, folder: Path) -> None:
        self.scene_file = self.scene_file and (folder / self.scene_file.expanduser()).resolve()

    def whole_scene(self) -> Scene | None:
        """Its `scene()`, with the user's objects in it."""
        if (own := self.user_scene) is None:
            return self.scene()
        if (scene := self.scene()) is None:
            raise InputError(f"{self.name} has no simulator to put it in", "scene")
        return dataclasses.replace(scene, objects=own.file, parts={**scene.parts, **own.parts})

    def all_observations(self) -> dict[str, Signal]:
        """Its `observations()`, then those of the user's objects."""
        own, theirs = self.observations(), self.user_scene.signals(self.user_scene.parts) if self.user_scene else {}
        for name in sorted(own.keys() & theirs.keys()):
            raise InputError(f"{self.name} has a signal {name} already; rename that part of the scene", "scene")
        return own | theirs

    def why_no_start(self, signals: Signals) -> str:
        """Empty if an episode among the user's objects may start so. `signals` are a batch of one."""
        return ""

    @classmethod
    def why_unsuited(cls, robot: Robot) -> str:
        """Empty for a robot that can do it."""
        return ""

    def why_not_real(self) -> str:
        """Empty if it can run on a real robot."""
        return "no driver reads the poses of the objects in a `scene`" if self.scene_file else ""

    def length(self) -> float:
        """The seconds of its longest episode."""
        return self.duration

    def scene(self) -> Scene | None:
        """Where it is simulated, or None if it can run only on a real robot."""
        return Scene(self.robot.model) if self.robot.model else None

    def observations(self) -> dict[str, Signal]:
        """What a policy is given besides the robot's own sensors."""
        return {}

    def object_poses(self) -> dict[str, tuple[str, str | None]]:
        """For each object, the observation with its position, and the one with its orientation if there is one."""
        return self.user_scene.poses() if self.user_scene else {}

    def object_joints(self) -> dict[str, str]:
        """For each joint of an object, the observation with its position."""
        return self.user_scene.joints() if self.user_scene else {}

    def parameters(self) -> dict[str, Parameter]:
        """What shifts can change about its start."""
        return {}

    def accept_course(self) -> Route | None:
        """A shift is to lay terrain. Gives the route of a typical episode, or None if the task takes no terrain."""
        return None

    def default_control(self, control: Control) -> Control:
        """The rate, pose and gains from which an episode starts, given the policy's."""
        return control

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        """How one episode begins.

        :param random: The only source of its random numbers.
        :param seed: The episode's own, from which `random` was made.
        :param episode: Its number in a run on a real robot, and 0 in a simulator.
        :param values: The parameters that shifts have changed, each of shape (rows, columns).
        """
        return Start(np.zeros(len(self.robot.joints)))

    def observe(self, signals: Signals) -> dict[str, np.ndarray]:
        """Those of its `observations` that follow from the bodies and joints which its scene reports."""
        return {}

    def aligned(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        """Those of a real robot's signals that it needs in a frame of its own. `state` is empty at the start."""
        return {}

    def commands(self, seeds: Sequence[int], now: np.ndarray, state: State) -> dict[str, np.ndarray]:
        """Those of its `observations` that it sets anew as time goes on.

        :param seeds: Of the episodes.
        :param now: The nanoseconds since each began, of shape (batch,).
        :param state: Its own memory, as batch-first arrays. It is empty at first.
        """
        return {}

    def errors(self, signals: Signals, answered: Signals) -> dict[str, np.ndarray]:
        """Signals that say how far the robot is from `answered`, the commands that it had during the last step."""
        return {}

    def reward(self, signals: Signals) -> np.ndarray:
        """For each episode, the reward a second, from 0 to 1."""
        return np.zeros(len(signals["joint_position"]))

    def failed(self, signals: Signals) -> np.ndarray:
        """Whether each episode ends here, before its time. By default, where the robot has fallen."""
        if (fall := self.robot.fall) is None:
            return np.zeros(len(signals["joint_position"]), dtype=bool)
        height = signals["base_position"][:, 2] - signals.get("ground_height", 0.0)
        fallen: np.ndarray = height < fall.height * signals.get("stature", 1.0)
        return fallen | (rotations.tilt(signals["orientation"]) > fall.tilt) if fall.tilt else fallen

    def finished(self, signals: Signals) -> np.ndarray:
        """Whether each episode has done all that it had to, before its time is up."""
        return np.zeros(len(signals["joint_position"]), dtype=bool)

    def ghost(self, signals: Signals) -> np.ndarray | None:
        """What a video draws beside each robot: the base's position, its quaternion and the joints."""
        return None

    def returns(self, duration: float) -> Extremes:
        return 0.0, duration

    def level_file(self) -> str:
        return self.robot.levels or ("legged" if self.robot.floating else "fixed_base")

    def axes(self) -> dict[str, dict[str, Any]]:
        return self.user_scene.axes() if self.user_scene else {}

    def files(self) -> list[Path]:
        return [scene.model, *filter(None, [self.scene_file])] if (scene := self.scene()) else []


TASKS: Registry[type[Task]] = Registry("task")
register_task = TASKS.register
