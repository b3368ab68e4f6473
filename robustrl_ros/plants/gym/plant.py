"""A batch of Gymnasium environments as a plant."""

from __future__ import annotations

import dataclasses
import importlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from robustrl_ros.core.errors import InputError, blaming
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import RECENT, Interface
from robustrl_ros.core.state import keep
from robustrl_ros.core.units import SECOND
from robustrl_ros.plants.base import Plant
from robustrl_ros.plants.gym import space_signals
from robustrl_ros.plants.gym.handles import Handle
from robustrl_ros.simulators.base import Applied, Values, shown_first

SUCCESS_KEYS = ("is_success", "success")  # in an environment's `info`
# By the nearest class that an environment descends from. They are named, so that only the one in use is imported.
_HANDLES = {
    r"gymnasium_robotics\..*\.AdroitHand\w+Env": ("adroit_handle", "AdroitHandle"),
    r"gymnasium_robotics\..*\.MujocoFetchEnv": ("fetch_handle", "FetchHandle"),
    r"gymnasium_robotics\..*\.PointMazeEnv": ("maze_handle", "PointMazeHandle"),
    r"gymnasium_robotics\..*\.AntMazeEnv": ("maze_handle", "AntMazeHandle"),
    r"gymnasium\..*\.CarRacing": ("car_handle", "CarHandle"),
    r"gymnasium\..*\.PusherEnv": ("placing_handle", "PusherHandle"),
    r".*\.MujocoEnv": ("mujoco_handle", "MujocoHandle"),
    r".*\.LunarLander": ("handles", "Lander"),
}


def _flag(told: Any) -> int:
    return -1 if told is None else int(bool(np.all(told)))


def _handle_for(env: gymnasium.Env[Any, Any]) -> Handle:
    for cls in type(env.unwrapped).__mro__:
        for ancestor, (module, name) in _HANDLES.items():
            if re.fullmatch(ancestor, f"{cls.__module__}.{cls.__name__}"):
                handle: Handle = getattr(importlib.import_module(f"{__package__}.{module}"), name)(env)
                return handle
    return Handle(env)


class GymPlant(Plant):
    def __init__(self, make: Callable[..., gymnasium.Env[Any, Any]], max_steps: int | None, period: float | None):
        self._make = make
        first = _handle_for(make())
        self._pool = [first]
        env = first.env
        self.observation_space, self.action_space = env.observation_space, env.action_space
        steps = max_steps or (env.spec and env.spec.max_episode_steps)
        if not steps:
            raise InputError("this environment has no time limit, so give one", "max_steps")
        if period and first.substeps > 1:
            raise InputError("this environment has a period of its own", "period")
        actions = space_signals.describe(env.action_space, "action")
        if first.joints and "action" in actions and actions["action"].shape == (len(first.joints),):
            actions["action"] = dataclasses.replace(actions["action"], labels=first.joints)
        observations = space_signals.describe(env.observation_space, "observation")
        physics_step = round((period or first.period) * SECOND / first.substeps)
        self.interface = Interface(observations, actions, physics_step, first.substeps, steps)
        self.parameters = first.parameters
        self.infos: list[dict[str, Any]] = []
        self.reset_options: dict[str, Any] | None = None

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        while len(self._pool) < len(seeds):
            self._pool.append(self._pool[0].another(self._make()))
        self._running: list[Handle] = shown_first(self._pool, len(seeds), self.shown)
        self._applied = Applied(self.parameters)
        changes = self._applied.changes(values)
        with blaming("the environment"):
            starts = [
                handle.reset(int(seed), changes.get(row, {}), self.reset_options)
                for row, (handle, seed) in enumerate(zip(self._running, seeds, strict=True))
            ]
        signals = self._signals([(observation, 0.0, False, False, info) for observation, info in starts])
        if self.recent_ages:
            sensed = np.concatenate([signals[name] for name in self.interface.sensed], axis=1)
            signals[RECENT] = np.repeat(sensed[:, None], self.interface.substeps - 1, axis=1)
        return signals

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        for row, changes in self._applied.changes(values).items():
            self._running[row].apply(changes)
        bounded = {
            name: x if (s := self.interface.actions[name]).low is None else np.clip(x, s.low, s.high).astype(x.dtype)
            for name, x in controls.items()
        }
        space, fine = self.action_space, self.interface.substeps > 1
        recent, ages = self._recent(len(substeps)), self.recent_ages
        rows = enumerate(zip(self._running, substeps.tolist(), strict=True))
        with blaming("the environment"):
            if fine:
                actions = bounded["action"]
                results = [handle.step_finely(actions[row, :count], ages, recent[row]) for row, (handle, count) in rows]
            else:
                results = [
                    handle.step(space_signals.unstack(bounded, (row, 0), space, "action")) for row, (handle, _) in rows
                ]
        signals = self._signals(results)
        if ages:
            signals[RECENT] = recent
        return signals

    def _recent(self, batch: int) -> np.ndarray:
        width = sum(signal.size for signal in self.interface.sensed.values()) if self.recent_ages else 0
        return np.full((batch, self.interface.substeps - 1, width), np.nan)

    def _signals(self, results: list[Any]) -> dict[str, np.ndarray]:
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        self.infos = list(infos)
        return space_signals.stack(observations, self.observation_space, "observation") | {
            "reward": np.array(rewards, dtype=float),
            "cost": np.array([info.get("cost", 0.0) for info in infos], dtype=float),
            **{key: np.array([_flag(info.get(key)) for info in infos], dtype=np.int8) for key in SUCCESS_KEYS},
            "terminated": np.array(terminated, dtype=bool),
            "truncated": np.array(truncated, dtype=bool),
        }

    def keep(self, rows: np.ndarray) -> None:
        self._running = [self._running[row] for row in rows]
        keep(self._applied.values, rows)

    def present(self, name: str) -> np.ndarray:
        return np.array([handle.present(name) for handle in self._running])

    def files(self) -> list[Path]:
        return self._pool[0].files()

    def render(self) -> np.ndarray:
        return self._pool[0].render()

    def mujoco(self) -> tuple[Any, Any] | None:
        return self._pool[0].mujoco()

    def get_state(self) -> np.ndarray:
        return np.array([handle.get_state() for handle in self._running])

    def set_state(self, states: np.ndarray) -> None:
        for handle, state in zip(self._running, states, strict=True):
            handle.set_state(state)

    def close(self) -> None:
        for handle in self._pool:
            handle.close()
