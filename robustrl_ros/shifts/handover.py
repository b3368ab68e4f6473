"""A robot that does not start as the policy expects, because another controller had it a moment ago."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.stage import Context, Rollouts, Setup
from robustrl_ros.policies.loading import describe_policy, locate_policy
from robustrl_ros.robots.description import Angle, Robot
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.plant import PlantShift


@register_shift("start_pose", "dynamics")
class StartPose(PlantShift):
    """Each of `joints` starts up to this far from where it would, by an amount drawn each episode."""

    parameter = "start_offset"
    unit = "rad"
    limits = (0.0, np.pi)

    def units(self) -> tuple[str, ...]:
        return ("rad",)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        draws = self.noise(context, "offset", len(self._parameter.nominal), uniform=True)[:, self._rows]
        return values + (context.severity * draws)[..., None]


@register_shift("handover", "dynamics")
class Handover(PlantShift):
    """The policy takes over mid-run from the `previous` one, or from a `pose`. Below 1, only in part."""

    parameter = "start_state"
    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 1.0

    previous: str | None = None  # by default, the robot's example policy
    task_options: dict[str, Any] = Field({})  # of what that policy was doing
    pose: list[Angle] | None = None  # in the robot's order, held still

    _robot: Robot
    _episodes: Callable[[], Rollouts]

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        assert setup.interface.robot
        robot = self._robot = load_robot(setup.interface.robot)
        if self.pose is not None:
            if self.previous or self.task_options:
                raise InputError("give this or a `previous` policy, not both", "pose")
            if len(self.pose) != len(robot.joints):
                raise InputError(f"expected {len(robot.joints)} angles, not {len(self.pose)}", "pose")
            return
        if not (previous := self.previous or robot.examples.policy) or not setup.episodes_under:
            raise NotApplicable(f"the {robot.name} has no example policy; name the `previous` one, or a `pose`", "mode")
        with within("previous"):
            source = describe_policy(previous := locate_policy(previous, Path()))
            task = source.task or "walk"
            self._episodes = setup.episodes_under(robot.reference, task, previous, self.task_options)

    def warm_up(self) -> None:
        _ = self.states

    @functools.cached_property
    def states(self) -> np.ndarray:
        """In which the robot may be handed over, in the columns of the parameter after the first."""
        if self.pose is not None:
            return np.concatenate([[1, 0, 0, 0], np.zeros(6), self.pose, np.zeros(len(self.pose))])[None]
        episodes = self._episodes()
        return self._states_in({name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]})

    def take_over_from(self, seen: Signals) -> None:
        """In place of its own states, those of a robot whose sensors gave these."""
        self.__dict__["states"] = self._states_in(seen)

    def _states_in(self, seen: Signals) -> np.ndarray:
        orientation, rate = seen["orientation"], seen["angular_velocity"]
        level = rotations.multiply(rotations.about_vertical(-rotations.heading(orientation)), orientation)
        velocity = rotations.to_world(level, seen["linear_velocity"] - rotations.cross(rate, np.array(self._robot.imu)))
        return np.concatenate([level, velocity, rate, seen["joint_position"], seen["joint_velocity"]], axis=1)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        moments = (context.random("moment").uniform(1)[:, 0] * len(self.states)).astype(int)
        return np.concatenate([context.severity, self.states[moments]], axis=1)[:, None]
