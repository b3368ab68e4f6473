"""Stable-Baselines3's algorithms on a Gymnasium environment."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.seeds import Purpose, episode_seed


class BaselineRecipe(Options):
    format: int = 1
    method: Annotated[str, one_of("method", "dqn", "ppo", "a2c", "sac", "td3")]
    env: str
    steps: int = Field(gt=0)
    envs: int = Field(1, gt=0, le=256)
    normalize: bool = False
    decay_learning_rate: bool = False
    hyperparameters: dict[str, Any] = {}
    checkpoints: int = Field(20, gt=0)
    selection_episodes: int = Field(20, gt=0, le=1000)
    good_enough: float | None = None  # stop at the first checkpoint with this selection return
    seed: int = Field(0, ge=0)


def train_baseline(recipe: BaselineRecipe, out: Path, report: Callable[[str], None]) -> None:
    """Train, and keep in `out` the checkpoint with the best mean return on the selection seeds."""
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.utils import LinearSchedule
    from stable_baselines3.common.vec_env import VecEnv, VecNormalize

    torch.set_num_threads(1)
    seed = episode_seed(recipe.seed, 0, Purpose.TRAINING)
    env: VecEnv = make_vec_env(recipe.env, recipe.envs, seed=seed)
    settings = dict(recipe.hyperparameters)
    if recipe.normalize:
        env = VecNormalize(env, gamma=settings.get("gamma", 0.99))
    if recipe.decay_learning_rate:
        settings["learning_rate"] = LinearSchedule(settings.get("learning_rate", 3e-4), 0.0, 1.0)
    model = getattr(sb3, recipe.method.upper())("MlpPolicy", env, seed=seed, device="cpu", **settings)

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
                    model.save(out / "model.zip")
                    if isinstance(env, VecNormalize):
                        env.save(str(out / "vecnormalize.pkl"))
            return recipe.good_enough is None or self.best < recipe.good_enough

    model.learn(recipe.steps, callback=KeepBest())


def _selection_return(model: Any, recipe: BaselineRecipe) -> float:
    import gymnasium

    statistics = model.get_vec_normalize_env()
    envs = [gymnasium.make(recipe.env) for _ in range(recipe.selection_episodes)]
    running = {env: env.reset(seed=episode_seed(recipe.seed, i, Purpose.SELECTION))[0] for i, env in enumerate(envs)}
    total = 0.0
    while running:
        seen = np.stack(list(running.values()))
        actions, _ = model.predict(statistics.normalize_obs(seen) if statistics else seen, deterministic=True)
        for env, action in zip(list(running), actions, strict=True):
            running[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del running[env]
    return total / len(envs)
