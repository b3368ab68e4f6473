"""A Stable-Baselines3 algorithm that is fed from the engine's batches.

Its own loop needs every environment to start again as soon as it ends, which a batch of the engine cannot. So we gather
the transitions, and it does the updates.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Space
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.policies.preprocessing import Statistics
from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.hyperparameters import building, settings_for
from robustrl_ros.training.online.recipe import OnlineRecipe

_UNSUPPORTED = ("use_sde", "sde_sample_freq", "use_sde_at_warmup", "stats_window_size")
Start = tuple[Any, Statistics | None]
"""A Stable-Baselines3 policy with its statistics, whose shape and weights a learner takes."""


def box(width: int, bound: float = np.inf) -> Box:
    return Box(-bound, bound, (width,), np.float32)


@dataclass(eq=False)
class Spaces(gymnasium.Env[Any, Any]):
    """What a learner reads and writes. Stable-Baselines3 takes it for an environment, which is never stepped."""

    observation_space: Any  # a Box with one axis
    action_space: Space[Any]
    hidden: list[int] | None = None  # the widths of an actor that is saved as a `Perceptron`
    privileged: int = 0  # the width of the `state`, where it holds more than the observation

    @property
    def state_width(self) -> int:
        return self.privileged or int(self.observation_space.shape[0])


class Learner:
    algorithm: ClassVar[Any]
    policy_class: ClassVar[Any] = "MlpPolicy"
    ours: ClassVar[tuple[str, ...]]  # the hyperparameters that the recipe's own keys settle
    rollout: ClassVar[int]  # by default
    normalize: ClassVar[bool]

    def __init__(self, recipe: OnlineRecipe, spaces: Spaces, seed: int, start: Start | None = None) -> None:
        self.recipe, self.spaces, self.steps = recipe, spaces, 0
        with within("hyperparameters"):
            ours = (*self.ours, *_UNSUPPORTED)
            settings = settings_for(self.algorithm, recipe.hyperparameters, recipe.decay_learning_rate, ours)
        network = {"optimizer_kwargs": {"fused": True, "eps": 1e-5}, **(settings["policy_kwargs"] or {})}
        if spaces.hidden is not None:
            if given := network.keys() & {"net_arch", "activation_fn"}:
                place = ("hyperparameters", "policy_kwargs", min(given))
                raise InputError("this network has ELUs, and the widths in `hidden`", *place)
            critic = [] if spaces.privileged else spaces.hidden
            network |= {"net_arch": {"pi": spaces.hidden, "vf": critic}, "activation_fn": torch.nn.ELU}
        if start:
            network |= {"net_arch": start[0].net_arch, "activation_fn": start[0].activation_fn}
        env: Any = DummyVecEnv([lambda: spaces])
        normalize = bool(start[1]) if start else self.normalize if recipe.normalize is None else recipe.normalize
        if normalize:  # an ONNX file has no clip
            env = VecNormalize(env, norm_reward=False, clip_obs=10.0 if spaces.hidden is None else np.inf)
        self.statistics = env if normalize else None
        with building(self.algorithm, "this task"):
            settings = self.adjusted(settings | {"policy_kwargs": network})
            self.model = self.algorithm(self.policy_class, env, seed=seed, device="cpu", **settings)
            if start:
                self.model.policy.load_state_dict(start[0].state_dict())
        self.model.set_logger(Logger(None, []))
        schedule = self.model.lr_schedule  # only `learn` tells a model its progress, and that is never called
        self.model.lr_schedule = lambda _: schedule(max(1 - self.steps / recipe.steps, 0.0))
        if start and start[1]:
            self.freeze_statistics(start[1].mean[""], start[1].deviation[""], start[1].clip)

    def adjusted(self, settings: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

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

    def tensor(self, observations: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.statistics.normalize_obs(observations) if self.statistics else observations)

    def count_steps(self, observations: np.ndarray) -> None:
        """Count these steps, and move the statistics."""
        self.steps += len(observations)
        if self.statistics and self.statistics.training:
            self.statistics.obs_rms.update(observations.astype(float))

    def resume(self, steps: int) -> None:
        self.steps = steps

    def act(self, observations: np.ndarray) -> np.ndarray:
        """With exploration."""
        raise NotImplementedError

    def learn(self, experience: Experience) -> None:
        raise NotImplementedError

    def plain_model(self) -> Any:
        """The model as it is saved, which loads where only Stable-Baselines3 is installed."""
        model = copy.copy(self.model)
        model.num_timesteps = self.steps
        return model

    def parts(self) -> dict[str, Any]:
        """All that a checkpoint holds."""
        return {"policy": self.model.policy, **({"statistics": self.statistics.obs_rms} if self.statistics else {})}
