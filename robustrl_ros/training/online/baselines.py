"""Stable-Baselines3's own training loop, on a plain Gymnasium environment."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from pydantic import Field
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.plugins import import_user_module
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.training.online.hyperparameters import building, settings_for
from robustrl_ros.training.outputs import OF_A_BUNDLE, save_bundle
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.trainer import Report, Trainer


class BaselineRecipe(Recipe):
    env: str
    steps: int = Field(gt=0)
    envs: int = Field(1, gt=0, le=256)
    normalize: bool = False
    decay_learning_rate: bool = False
    hyperparameters: dict[str, Any] = Field({})
    checkpoints: int = Field(20, gt=0)
    selection_episodes: int = Field(20, gt=0, le=1000)
    good_enough: float | None = None  # stop at the first checkpoint with this selection return


class BaselineTrainer(Trainer):
    recipe_type, files = BaselineRecipe, OF_A_BUNDLE

    def __init__(self, recipe: BaselineRecipe) -> None:
        with within("env"):
            self.recipe = recipe = recipe.model_copy(update={"env": _registered(recipe.env)})
        torch.set_num_threads(1)
        algorithm = getattr(stable_baselines3, recipe.method.upper())
        seed = episode_seed(recipe.seed, 0, Purpose.TRAINING)
        with within("hyperparameters"):
            settings = settings_for(algorithm, recipe.hyperparameters, recipe.decay_learning_rate)
            env = make_vec_env(lambda: gymnasium.make(recipe.env), recipe.envs, seed=seed)
            policy = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
            with building(algorithm, recipe.env):
                env = VecNormalize(env, gamma=settings["gamma"]) if recipe.normalize else env
                self.model = algorithm(policy, env, seed=seed, device="cpu", **settings)

    def fit(self, out: Path, report: Report) -> None:
        """Keep in `out` the checkpoint with the best mean return on the selection seeds."""
        model, recipe, best, taken = self.model, self.recipe, -np.inf, 0

        def goes_on(*_: Any) -> bool:
            nonlocal best, taken
            if model.num_timesteps >= (taken + 1) * recipe.steps // recipe.checkpoints:
                score, taken = _selection_return(model, recipe), taken + 1
                report(f"{model.num_timesteps:,} of {recipe.steps:,} steps: selection return {score:.1f}")
                if score > best:
                    best = score
                    said = f"{recipe.method.upper()} after {model.num_timesteps:,} steps; selection return {score:.0f}"
                    save_bundle(model, out, description=said, env=recipe.env, training_seed=recipe.seed)
            return recipe.good_enough is None or best < recipe.good_enough

        model.learn(recipe.steps, callback=goes_on)


def _registered(typed: str) -> str:
    module, colon, name = typed.rpartition(":")
    if module:  # Gymnasium's way to name the package that registers an environment
        import_user_module(module)
    try:
        return module + colon + choose("environment", name, gymnasium.registry)
    except InputError as error:
        raise InputError(", ".join(error.problem.split(", ")[:8]) + ", or another in gymnasium.registry") from None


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
