"""A Stable-Baselines3 algorithm that is fed from the engine's batches.

Its own loop needs every environment to start again as soon as it ends, which a batch of the engine cannot. So we gather
the transitions, and it does the updates.
"""

from __future__ import annotations

from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.policies.preprocessing import Statistics
from robustrl_ros.training.experience import Experience
from robustrl_ros.training.hyperparameters import settings_for
from robustrl_ros.training.perceptron import Perceptron
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.seats import Seat

_UNSUPPORTED = ("use_sde", "sde_sample_freq", "use_sde_at_warmup", "stats_window_size")


class _Spaces(gymnasium.Env[Any, Any]):
    def __init__(self, seat: Seat) -> None:
        self.observation_space, self.action_space = seat.observation_space, seat.action_space


class Learner:
    algorithm: ClassVar[Any]
    ours: ClassVar[tuple[str, ...]]  # the hyperparameters that the recipe's own keys settle
    rollout: ClassVar[int]  # by default
    normalize: ClassVar[bool]

    def __init__(self, recipe: Recipe, seat: Seat, seed: int, start: tuple[Any, Statistics | None] | None) -> None:
        """`start` is a Stable-Baselines3 policy with its statistics, whose shape and weights it takes."""
        self.recipe, self.seat, self.steps = recipe, seat, 0
        with within("hyperparameters"):
            ours = (*self.ours, *_UNSUPPORTED)
            settings = settings_for(self.algorithm, recipe.hyperparameters, recipe.decay_learning_rate, ours)
        network = {"optimizer_kwargs": {"fused": True, "eps": 1e-5}, **(settings["policy_kwargs"] or {})}
        if seat.hidden is not None:
            if given := network.keys() & {"net_arch", "activation_fn"}:
                place = ("hyperparameters", "policy_kwargs", min(given))
                raise InputError("this network has ELUs, and the widths in `hidden`", *place)
            critic = [] if seat.privileged else seat.hidden
            network |= {"net_arch": {"pi": seat.hidden, "vf": critic}, "activation_fn": torch.nn.ELU}
        if start:
            network |= {"net_arch": start[0].net_arch, "activation_fn": start[0].activation_fn}
        env: Any = DummyVecEnv([lambda: _Spaces(seat)])
        normalize = bool(start[1]) if start else self.normalize if recipe.normalize is None else recipe.normalize
        if normalize:  # an ONNX file has no clip
            env = VecNormalize(env, norm_reward=False, clip_obs=10.0 if seat.hidden is None else np.inf)
        self.statistics = env if normalize else None
        try:
            settings = self.adjusted(settings | {"policy_kwargs": network})
            self.model = self.algorithm("MlpPolicy", env, seed=seed, device="cpu", **settings)
            if start:
                self.model.policy.load_state_dict(start[0].state_dict())
        except (AssertionError, TypeError, ValueError, RuntimeError, MemoryError) as error:
            raise InputError(f"{self.algorithm.__name__} cannot train on this task with these: {error}") from None
        self.model.set_logger(Logger(None, []))
        if start and start[1]:
            self.freeze_statistics(start[1].mean[""], start[1].deviation[""], start[1].clip)

    def adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings

    def freeze_statistics(self, mean: np.ndarray, spread: np.ndarray, clip: float) -> None:
        """Weights that were trained elsewhere mean nothing under other statistics."""
        assert self.statistics
        moments = self.statistics.obs_rms
        moments.mean, moments.var = mean.astype(float), spread.astype(float) ** 2 - self.statistics.epsilon
        self.statistics.clip_obs, self.statistics.training = clip, False

    @property
    def spread(self) -> np.ndarray | float:
        """What it divides its input by."""
        return np.sqrt(self.statistics.obs_rms.var + self.statistics.epsilon) if self.statistics else 1.0

    def tensor(self, seen: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.statistics.normalize_obs(seen) if self.statistics else seen)

    def take_in(self, seen: np.ndarray) -> None:
        """Count these steps, and move the statistics."""
        self.steps += len(seen)
        self.model._current_progress_remaining = max(1 - self.steps / self.recipe.steps, 0.0)
        if self.statistics and self.statistics.training:
            self.statistics.obs_rms.update(seen.astype(float))

    def resume(self, steps: int) -> None:
        self.steps = steps
        self.model._current_progress_remaining = max(1 - steps / self.recipe.steps, 0.0)

    def act(self, seen: np.ndarray) -> np.ndarray:
        """With exploration."""
        raise NotImplementedError

    def learn(self, experience: Experience) -> None:
        raise NotImplementedError

    def perceptron(self) -> Perceptron:
        raise NotImplementedError

    def parts(self) -> dict[str, Any]:
        """All that a checkpoint holds."""
        return {"policy": self.model.policy, **({"statistics": self.statistics.obs_rms} if self.statistics else {})}


def continuous(seat: Seat, method: str) -> None:
    if not isinstance(seat.action_space, spaces.Box):
        raise InputError(f"{method} needs continuous actions, and this task's are discrete", "method")
