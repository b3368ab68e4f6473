"""Stable-Baselines3's algorithms on a Gymnasium environment."""

from __future__ import annotations

import inspect
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import gymnasium
import numpy as np
import yaml
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.plugins import import_user_module, require
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.policies.sb3_source import FORMAT

_OURS = ("self", "policy", "env", "seed", "device", "tensorboard_log", "verbose", "_init_setup_model")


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


def train_baseline(recipe: BaselineRecipe, out: Path, report: Callable[[str], None]) -> None:
    """Train, and keep in `out` the checkpoint with the best mean return on the selection seeds."""
    require("stable_baselines3", "rl", f"training with {recipe.method}")
    from stable_baselines3.common.callbacks import BaseCallback

    with within("env"):
        recipe = recipe.model_copy(update={"env": _registered(recipe.env)})
    with within("hyperparameters"):
        model = _build(recipe)
    out.mkdir(parents=True, exist_ok=True)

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
                    _save(model, recipe, score, out)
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
    from stable_baselines3.common.utils import LinearSchedule
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    algorithm = getattr(sb3, recipe.method.upper())
    defaults = {name: p.default for name, p in inspect.signature(algorithm).parameters.items() if name not in _OURS}
    settings = {}
    for typed, value in recipe.hyperparameters.items():
        with within(typed):
            name = choose(f"hyperparameter of {recipe.method}", typed, defaults)
            settings[name] = _checked(name, value, defaults[name])
    if "activation_fn" in (network := dict(settings.get("policy_kwargs", {}))):
        with within("policy_kwargs", "activation_fn"):
            activation = choose("activation", network["activation_fn"], torch.nn.modules.activation.__all__)
        settings["policy_kwargs"] = network | {"activation_fn": getattr(torch.nn, activation)}
    if recipe.decay_learning_rate:
        settings["learning_rate"] = LinearSchedule((defaults | settings)["learning_rate"], 0.0, 1.0)
    seed = episode_seed(recipe.seed, 0, Purpose.TRAINING)
    env = make_vec_env(lambda: gymnasium.make(recipe.env), recipe.envs, seed=seed)
    policy = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    try:
        if recipe.normalize:
            env = VecNormalize(env, gamma=(defaults | settings)["gamma"])
        return algorithm(policy, env, seed=seed, device="cpu", **settings)
    except (AssertionError, TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{algorithm.__name__} cannot train on {recipe.env} with these: {error}") from None


def _checked(name: str, value: Any, default: Any) -> Any:
    """Stable-Baselines3 takes anything, and fails on it only at the first update."""
    if name == "train_freq" and isinstance(value, list):
        return tuple(value)
    least = -1 if name == "gradient_steps" else 0 if name == "learning_starts" else 1
    most = 1 if name in ("gamma", "gae_lambda", "tau") or name.startswith("exploration_") else np.inf
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    default = float(default) if name == "max_grad_norm" else default  # DQN's is written as 10
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"expected true or false, not {value!r}")
    if type(default) is int and not (is_number and least <= value < np.inf and value == int(value)):
        raise InputError(f"expected a whole number of at least {least}, not {value!r}")
    if type(default) is float and not (is_number and 0 <= value <= most):
        raise InputError(f"expected a number {'from 0 to 1' if most == 1 else 'of at least 0'}, not {value!r}")
    if name.endswith("_kwargs") and not isinstance(value, dict):
        raise InputError(f"expected `key: value` pairs, not {value!r}")
    return int(value) if type(default) is int else value


def _save(model: Any, recipe: BaselineRecipe, score: float, out: Path) -> None:
    """A bundle that `policy:` takes. Its zip loads in Stable-Baselines3 too, with fresh optimisers."""
    optimisers = [part.optimizer for part in model.policy.modules() if getattr(part, "optimizer", None)]
    moments, whole = [optimiser.state for optimiser in optimisers], io.BytesIO()
    for optimiser in optimisers:  # two thirds of the file
        optimiser.state = {}
    model.save(whole, exclude=["lr_schedule"])  # pickled with the path of its source, and rebuilt on loading
    for optimiser, state in zip(optimisers, moments, strict=True):
        optimiser.state = state
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(out / "model.zip", "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            if name != "system_info.txt":
                target.writestr(name, source.read(name))
    statistics = model.get_vec_normalize_env()
    if statistics:
        statistics.save(str(out / "vecnormalize.pkl"))
    card = {
        "format": FORMAT,
        "description": f"{recipe.method.upper()} after {model.num_timesteps:,} steps; selection return {score:.0f}",
        "env": recipe.env,
        "training_seed": recipe.seed,
        "checkpoint": "model.zip",
        "statistics": "vecnormalize.pkl" if statistics else "none",
    }
    (out / "card.yaml").write_text(yaml.safe_dump(card, sort_keys=False), encoding="utf-8")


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
