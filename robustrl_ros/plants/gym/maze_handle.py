"""Gymnasium-Robotics' mazes, each of which holds a MuJoCo environment."""

from __future__ import annotations

import dataclasses
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.plants.gym.handles import Changes, replaced
from robustrl_ros.plants.gym.mujoco_handle import MujocoHandle
from robustrl_ros.shifts.goal_opposition import GOAL_OPPOSITION


def _never(picked: np.ndarray) -> bool:
    return False


class MazeHandle(MujocoHandle):
    fine_modules = "gymnasium_robotics.envs.maze."
    view: ClassVar[dict[str, Any]] = {"distance": 12.0, "elevation": -70}  # over the walls

    def episode_arrays(self) -> list[np.ndarray]:
        return [self.inner.goal]


class AntMazeHandle(MazeHandle):
    @property
    def stepped(self) -> Any:
        return self.inner.ant_env

    def sense(self) -> np.ndarray:
        observation = self.inner._get_obs(self.stepped._get_obs())
        return np.concatenate([observation[key] for key in self.inner.observation_space if key != "desired_goal"])


class PointMazeHandle(MazeHandle):
    """One physics step is its whole control step."""

    @property
    def stepped(self) -> Any:
        return self.inner.point_env

    def adapt(self, parameters: dict[str, Parameter]) -> None:
        parameters["com"] = dataclasses.replace(parameters["com"], acts=_never)  # the ball cannot turn

    def own_parameters(self) -> dict[str, Parameter]:
        return {GOAL_OPPOSITION: scalar(0.0, "ratio")}

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        self._jolt: Changes = {}
        return super().reset(seed, changes, options)

    def apply(self, changes: Changes) -> None:
        self._jolt = {name: x for name, x in changes.items() if name == "velocity_noise"}
        super().apply({name: x for name, x in changes.items() if name not in self._jolt})

    def step(self, action: Any) -> Any:
        with replaced(self.stepped, do_simulation=self._simulate_opposed):
            return super().step(action)

    def _simulate_opposed(self, action: np.ndarray, substeps: int) -> None:
        """The environment has limited the speed by now, which would otherwise swallow a part of the noise."""
        self.physics.apply(self._jolt)
        self._jolt = {}
        way = self.inner.goal - self.physics.qpos
        way /= np.linalg.norm(way) or 1.0
        toward = action @ way
        taken = self.own_value(GOAL_OPPOSITION).item() * toward
        wanted = action - taken * way
        opposed = np.clip(wanted, -1.0, 1.0)
        self._opposition = np.array([abs(toward), 1 - (opposed - wanted) @ way / (taken or 1.0)])
        type(self.stepped).do_simulation(self.stepped, opposed, substeps)

    def present(self, name: str) -> np.ndarray:
        return self._opposition
