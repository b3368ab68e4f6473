"""Stable-Baselines3's own training loop, on a plain Gymnasium environment."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import gymnasium
import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.plugins import import_user_module, require
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.training.bundle import save_bundle
from robustrl_ros.training.hyperparameters import settings_for


class BaselineRecipe(Options):
    format: int = 1
    method: Annotated[str, one_of("method", "dqn", "ppo", "a2c", "sac", "td3")]
    env: str
    steps: int = Field(gt=0)
    envs: int = Field(1, gt=0, le=256)
    normalize: bool = False
    decay_learning_rate: bool = False
    hyperparameters: dict[str, Any] = Field({})
    checkpoints: int = Field(20, gt=0)
    selection_episodes: int = Field(20, gt=0, le=1000)
    good_enough: float | None = None  # stop at the first checkpoint with this selection return
    seed: int = Field(0, ge=0)


class Baseline:
    """Building one checks the recipe; `train` then runs it."""

    def __init__(self, recipe: BaselineRecipe) -> None:
        require("stable_baselines3", "rl", f"training with {recipe.method}")
        with within("env"):
            self.recipe = recipe.model_copy(update={"env": _registered(recipe.env)})
        with within("hyperparameters"):
            self._model = _build(self.recipe)

    def train(self, out: Path, report: Callable[[str], None]) -> None:
        """Keep in `out` the checkpoint with the best mean return on the selection seeds."""
        _train(self._model, self.recipe, out, report)


def _train(model: Any, recipe: BaselineRecipe, out: Path, report: Callable[[str], None]) -> None:
    from stable_baselines3.common.callbacks import BaseCallback

    class KeepBest(BaseCallback):
        best = -np.inf
        taken = 0

        def _on_step(self) -> bool:
            if self.num_timesteps >= (self.taken + 1) * recipe.steps // recipe.checkpoints:
                self.taken += 1
                score = _selection_return(model, recipe)
                report(f"{self.num_timesteps:,} of {recipe.steps:,} steps: selection return {score:.1f}")
                if score > self.best:
                    self.best = score
                    said = f"{recipe.method.upper()} after {model.num_timesteps:,} steps; selection return {score:.0f}"
                    save_bundle(model, out, description=said, env=recipe.env, training_seed=recipe.seed)
            return recipe.good_enough is None or self.best < recipe.good_enough

    model.learn(recipe.steps, callback=KeepBest())


def _registered(typed: str) -> str:
    module, colon, name = typed.rpartition(":")
    if module:  # Gymnasium's way to name the package that registers an environment
        import_user_module(module)
    try:
        return module + colon + choose("environment", name, gymnasium.registry)
    except InputError as error:
        raise InputError(", ".join(error.problem.split(", ")[:8]) + ", or another in gymnasium.registry") from None


def _build(recipe: BaselineRecipe) -> Any:
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    algorithm = getattr(sb3, recipe.method.upper())
    settings = settings_for(algorithm, recipe.hyperparameters, recipe.decay_learning_rate)
    seed = episode_seed(recipe.seed, 0, Purpose.TRAINING)
    env = make_vec_env(lambda: gymnasium.make(recipe.env), recipe.envs, seed=seed)
    policy = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    try:
        if recipe.normalize:
            env = VecNormalize(env, gamma=settings["gamma"])
        return algorithm(policy, env, seed=seed, device="cpu", **settings)
    except (AssertionError, TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{algorithm.__name__} cannot train on {recipe.env} with these: {error}") from None


def _selection_return(model: Any, recipe: BaselineRecipe) -> float:
    statistics = model.get_vec_normalize_env()
    envs = [gymnasium.make(recipe.env) for _ in range(recipe.selection_episodes)]
    running = {env: env.reset(seed=episode_seed(recipe.seed, i, Purpose.SELECTION))[0] for i, env in enumerate(envs)}
    total = 0.0
    while running:
        each = list(running.values())
        seen = (
            {key: np.stack([x[key] for x in each]) for key in each[0]} if isinstance(each[0], dict) else np.stack(each)
        )
        actions, _ = model.predict(statistics.normalize_obs(seen) if statistics else seen, deterministic=True)
        for env, action in zip(list(running), actions, strict=True):
            running[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del running[env]
    return total / len(envs)
