"""Any Gymnasium environment as a task: `gym:ID`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import blaming, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds
from robustrl_ros.plants.gym.plant import SUCCESS_KEYS, GymPlant
from robustrl_ros.plants.gym.registry import default_arguments, find_spec, is_robotics, make_env
from robustrl_ros.tasks.base import MAX_STEPS, Extremes, Scoring

Env = gymnasium.Env[Any, Any]
_BALANCERS = ("CartPole", "InvertedPendulum", "InvertedDoublePendulum")  # not falling is their whole task
_JUDGED_HERE = (*_BALANCERS, "CarRacing")  # whose handle makes a finished lap its `is_success`
_WALKERS = ("Hopper", "Walker2d", "Ant", "Humanoid")
_FAMILIES = {
    "AdroitHand": "adroithand",
    "Fetch": "fetchreach",
    "PointMaze": "pointmaze",
    "AntMaze": "antmaze",
}  # levels
_CRASH = -200.0  # about the return of one, in Box2D's tasks
# About what a second of failure earns, in tasks where that is below zero.
_FAILING = {"FetchReach": -25.0, "FetchReachDense": -4.2, "AdroitHandDoor": -28.0, "AdroitHandDoorSparse": -10.0}
_PROBE_STEPS = 10_000


class GymTask(Scoring):
    """Success is the first of these that applies, and otherwise missing:

    a return of `success_return`; what the environment's `info` says; for a balancing task, not falling; a return of
    the environment's `reward_threshold`.
    """

    kwargs: dict[str, Any] = Field({})  # for `gymnasium.make`
    max_steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    period: Seconds | None = Field(None, ge=1e-6)  # of a step, for an environment that does not say
    success_return: float | None = None

    _spec: gymnasium.envs.registration.EnvSpec | None = None
    _made: Env | None = None  # the one environment that the user made
    _keys: set[str] | None = None

    def side_by_side(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        return [[seed] for seed in seeds] if self._made else [seeds]

    @property
    def name(self) -> str:
        return self._spec.name if self._spec else ""

    def _make(self) -> Env:
        if self._made:
            return self._made
        assert self._spec
        return make_env(self._spec, self.max_steps, self.kwargs)

    def plant(self) -> GymPlant:
        return GymPlant(self._make, self.max_steps, self.period)

    def is_made_with(self, steps: int, kwargs: dict[str, Any]) -> bool:
        """Whether it has this time limit, and is the environment that its id gives with just these arguments."""
        spec = self._spec
        if not spec or spec.id not in gymnasium.registry or (self.max_steps or spec.max_episode_steps) != steps:
            return False
        usual, unseen = default_arguments(gymnasium.spec(spec.id)), {"render_mode": None}
        return usual | spec.kwargs | self.kwargs | unseen == usual | kwargs | unseen

    def level_file(self) -> str:
        for family, name in _FAMILIES.items():
            if self._spec and is_robotics(self._spec) and self.name.startswith(family):
                return name
        name = re.sub(r"Continuous$", "", self.name).lower()
        if name in shipped("levels") and name not in shipped("robots"):
            return name
        return "mujoco" if self._spec and "mujoco" in str(self._spec.entry_point).lower() else "generic"

    def scored(self) -> dict[str, str]:
        return {"upright": "ratio"} if self.name in _WALKERS else {}

    def returns(self, duration: float) -> Extremes:
        crashes = self._spec and "box2d" in str(self._spec.entry_point)
        return _CRASH if crashes else _FAILING.get(self.name, 0.0) * duration, None

    def _threshold(self) -> float | None:
        """It is set for the environment's own time limit. Those of Gymnasium's MuJoCo tasks mark no task as done."""
        spec = self._spec
        if not spec or "gymnasium.envs.mujoco" in str(spec.entry_point):
            return None
        shortened = (self.max_steps or MAX_STEPS) < (spec.max_episode_steps or 0)
        return None if shortened else spec.reward_threshold

    def why_missing(self, metric: str) -> str:
        if metric in ("cost", "learner_cost") and "cost" not in self._reported():
            return 'this environment reports no `info["cost"]`'
        judged = self.success_return is not None or self.name in _JUDGED_HERE or self._threshold() is not None
        if metric == "success" and not judged and self._reported().isdisjoint(SUCCESS_KEYS):
            return "this environment does not say what success is; give `success_return`"
        return ""

    def _reported(self) -> set[str]:
        """The keys of `info` in an episode of random actions. Some environments say how it went only at its end."""
        if self._keys is None:
            env, self._keys = self._make(), set()
            with blaming("the environment"):
                env.reset(seed=0)
                env.action_space.seed(0)
                for _ in range(_PROBE_STEPS):
                    _, _, terminated, truncated, info = env.step(env.action_space.sample())
                    self._keys.update(info)
                    if terminated or truncated:
                        break
            if not self._made:
                env.close()
        return self._keys

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        """`is_success` is of the present state, and `success` marks a goal that may then be left or replaced."""
        silent = np.full(len(dt), -1)
        state["return"] = state.get("return", 0.0) + signals["reward"]
        state["now"] = np.where(signals["is_success"] >= 0, signals["is_success"], state.get("now", silent))
        state["ever"] = np.maximum(state["ever"], signals.get("success", silent)) if "ever" in state else silent

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        upright, threshold = ~signals["terminated"], self._threshold()
        if self.success_return is not None:
            success = state["return"] >= self.success_return
        else:
            now, ever = np.asarray(state["now"]), np.asarray(state["ever"])
            told = np.where(now >= 0, now, ever)
            earned = np.nan if threshold is None else state["return"] >= threshold
            success = np.where(told >= 0, told, upright if self.name in _BALANCERS else earned)
        return {"success": success} | dict.fromkeys(self.scored(), upright)


def gym_task(env_id: str, options: dict[str, Any]) -> GymTask:
    with within("task_options"):
        task = GymTask.build(options)
    with within("task"):
        task._spec = find_spec(env_id)
    return task


def task_of(env: Env) -> GymTask:
    """An environment that the user has made, which serves a batch of one."""
    task = GymTask(max_steps=(env.spec and env.spec.max_episode_steps) or MAX_STEPS)
    task._spec, task._made = env.spec, env
    return task
