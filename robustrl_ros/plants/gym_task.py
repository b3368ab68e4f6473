"""Any Gymnasium environment as a task: `gym:ID`."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control
from robustrl_ros.core.plugins import import_user_module
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds
from robustrl_ros.plants.base import MAX_STEPS, Task
from robustrl_ros.plants.gym import GymPlant

Env = gymnasium.Env[Any, Any]
_WALKERS = ("Hopper", "Walker2d", "Ant", "Humanoid", "InvertedPendulum", "InvertedDoublePendulum", "CartPole")


class GymTask(Task):
    """Success is the environment's own `is_success` where it gives one, and otherwise the first of these that applies:

    a return of `success_return`; for a plant that can fall, that it did not; a return of the environment's
    `reward_threshold`; that the episode was not terminated.
    """

    kwargs: dict[str, Any] = Field({})  # for `gymnasium.make`
    max_steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    period: Seconds | None = Field(None, ge=1e-6)  # of a step, for an environment that does not say
    success_return: float | None = None

    _spec: gymnasium.envs.registration.EnvSpec | None = None
    _make: Callable[..., Env]
    _single: bool = False  # it has just the one environment that the user made

    def side_by_side(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        return [[seed] for seed in seeds] if self._single else [seeds]

    @property
    def name(self) -> str:
        return self._spec.name if self._spec else ""

    def plant(self, control: Control | None, needs: frozenset[str]) -> GymPlant:
        return GymPlant(self._make, self.max_steps, self.period)

    def level_file(self) -> str:
        name = re.sub(r"Continuous$", "", self.name).lower()
        if name in shipped("levels") and name not in ("g1", "franka"):
            return name
        return "mujoco" if self._spec and "mujoco" in str(self._spec.entry_point).lower() else "generic"

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        state["return"] = state.get("return", 0.0) + signals["reward"]

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        threshold = self.success_return
        if threshold is None and self._spec and self.name not in _WALKERS:
            threshold = self._spec.reward_threshold
        success = ~signals["terminated"] if threshold is None else state["return"] >= threshold
        told = signals["is_success"]
        return {"success": np.where((told >= 0) & (self.success_return is None), told > 0, success)}


def gym_task(env_id: str, options: dict[str, Any]) -> GymTask:
    with within("task_options"):
        task = GymTask.build(options)
    with within("task"):
        module, _, env_id = env_id.rpartition(":")
        if module:  # Gymnasium's way to name the package that registers an environment
            import_user_module(module)
        versions = [spec.id for spec in gymnasium.registry.values() if spec.name.lower() == env_id.lower()]
        env_id = versions[-1] if versions else env_id  # a name alone means its newest version
        try:
            task._spec = spec = gymnasium.spec(choose("environment", env_id, gymnasium.registry))
        except InputError as error:
            raise InputError(", ".join(error.problem.split(", ")[:8]) + ", or another in gymnasium.registry") from None

    def make(**extra: Any) -> Env:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                return gymnasium.make(spec, task.max_steps, disable_env_checker=True, **task.kwargs | extra)
        except Exception as error:
            raise InputError(f"Gymnasium cannot make {spec.id}: {error}") from None

    task._make = make
    return task


def task_of(env: Env) -> GymTask:
    """An environment that the user has made, which serves a batch of one."""
    task = GymTask(max_steps=(env.spec and env.spec.max_episode_steps) or MAX_STEPS)
    task._spec, task._make, task._single = env.spec, lambda **_: env, True
    return task
