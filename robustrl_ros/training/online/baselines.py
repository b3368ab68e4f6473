"""Stable-Baselines3's own training loop, on a plain Gymnasium environment.

It is paused between two rollouts for each checkpoint, and goes on with the random numbers and the episodes that it had.
So it ends with the weights of one unbroken call of `learn`, unless `use_sde` draws its noise anew at each pause.
"""

from __future__ import annotations

import contextlib
import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
from pydantic import Field
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from robustrl_ros.core.errors import RunError, within
from robustrl_ros.core.files import write_file
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.sources import source_files
from robustrl_ros.plants.gym.registry import find_spec
from robustrl_ros.results import provenance
from robustrl_ros.training.online.hyperparameters import building, settings_for
from robustrl_ros.training.online.model_state import ModelState, Replayable
from robustrl_ros.training.outputs import OF_A_BUNDLE, save_bundle
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.run import TrainingRun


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


class _PausedError(Exception):
    """A callback can stop `learn` only in the middle of a rollout, which would lose that rollout."""


class _Callback(BaseCallback):
    def __init__(self, run: BaselineRun, due: int) -> None:
        super().__init__()
        self._run, self._due = run, due

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due:
            raise _PausedError

    def _on_step(self) -> bool:
        self._run.after_step()
        return not self._run.good_enough


@contextlib.contextmanager
def constant_inputs_unscaled(statistics: VecNormalize | None) -> Iterator[None]:
    """Meanwhile, each element that has never varied has a deviation of 1. Its value is still taken to zero.

    `VecNormalize` divides such an element by about 1e-4, so the least error in it would saturate the network's input.
    """
    own = statistics.obs_rms if statistics else {}
    variances = {moments: moments.var for moments in (own.values() if isinstance(own, dict) else [own])}
    for moments, variance in variances.items():
        # A constant leaves only the prior, which has a mean of 0, a variance of 1 and a weight of 1e-4.
        moments.var = np.where(variance * moments.count <= 1.01e-4 * (1 + moments.mean**2), 1.0, variance)
    try:
        yield
    finally:
        for moments, variance in variances.items():
            moments.var = variance


class _BestBundle:
    """The files of the best model so far, as a part of a checkpoint. They are copied, and never loaded."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def keep(self, model: Any, **about: Any) -> None:
        with tempfile.TemporaryDirectory() as scratch, constant_inputs_unscaled(model.get_vec_normalize_env()):
            save_bundle(model, Path(scratch), **about)
            written = (
                Path(scratch, name) for name in reversed(OF_A_BUNDLE)
            )  # the card last, since it names the others
            self.files = {path.name: path.read_bytes() for path in written if path.exists()}

    def state_dict(self) -> dict[str, bytes]:
        return self.files

    def load_state_dict(self, files: dict[str, bytes]) -> None:
        self.files = {name: content for name, content in files.items() if name in OF_A_BUNDLE}


class BaselineRun(TrainingRun):
    """Its result is the checkpoint with the best mean return on the selection seeds."""

    recipe_type, files = BaselineRecipe, OF_A_BUNDLE

    def __init__(self, recipe: BaselineRecipe, seed: int) -> None:
        with within("env"):
            recipe = recipe.model_copy(update={"env": _registered(recipe.env)})
        super().__init__(recipe, seed)
        self.steps, self.checkpoints = recipe.steps, recipe.checkpoints
        self.progress |= {"selections": 0, "selection_return": None}
        algorithm, own = getattr(stable_baselines3, recipe.method.upper()), episode_seed(seed, 0, Purpose.TRAINING)
        with within("hyperparameters"):
            typed = copy.deepcopy(recipe.hyperparameters)  # Stable-Baselines3 writes to `policy_kwargs`
            settings = settings_for(algorithm, typed, recipe.decay_learning_rate)
            env = make_vec_env(lambda: gymnasium.make(recipe.env), recipe.envs, seed=own, wrapper_class=Replayable)
            policy = "MultiInputPolicy" if isinstance(env.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
            with building(algorithm, recipe.env):
                env = VecNormalize(env, gamma=settings["gamma"]) if recipe.normalize else env
                self.model = algorithm(policy, env, seed=own, device="cpu", **settings)
        self.model.set_logger(Logger(None, []))
        self._state, self._best = ModelState(self.model), _BestBundle()
        code = [type(env.get_attr("unwrapped")[0]).__module__, recipe.env.rpartition(":")[0]]
        self._code = provenance.fingerprint(source_files(list(filter(None, code))))

    def definition(self) -> dict[str, Any]:
        return dict(self.recipe.model_dump(mode="json", exclude={"seed", "seeds"}), sha256={"model": self._code})

    def parts(self) -> dict[str, Any]:
        return {"model": self._state, "best": self._best}

    @property
    def good_enough(self) -> bool:
        best, enough = self.progress["selection_return"], self.recipe.good_enough
        return best is not None and enough is not None and best >= enough

    @property
    def done(self) -> bool:
        return super().done or self.good_enough

    def advance(self, due: int, random: np.random.Generator) -> None:
        if not self._state.repeated:
            self._state.repeated = True
            self.report(
                f"{self.recipe.env} does not repeat an episode from its seed and actions. Training goes on with fresh "
                "episodes, so its weights will differ from those of an unbroken run"
            )
        self._state.restore_random()
        with contextlib.suppress(_PausedError):
            self.model.learn(self.steps - self.model.num_timesteps, _Callback(self, due), reset_num_timesteps=False)
        self._state.keep_random()

    def after_step(self) -> None:
        model, recipe, progress = self.model, self.recipe, self.progress
        steps = progress["steps"] = model.num_timesteps
        if steps < (progress["selections"] + 1) * self.steps // self.checkpoints:
            return
        score, best = _selection_return(model, recipe, self.seed), progress["selection_return"]
        if not np.isfinite(score):
            raise RunError(f"{recipe.env} gave a return of {score} in the selection episodes")
        progress["selections"] += 1
        self.report(f"{steps:,} of {self.steps:,} steps: selection return {score:.1f}")
        self.log({"selection/return": score, **model.logger.name_to_value})
        if best is None or score > best:
            progress["selection_return"] = score
            said = f"{recipe.method.upper()} after {steps:,} steps; selection return {score:.0f}"
            self._best.keep(model, description=said, env=recipe.env, training_seed=self.seed)

    def diverged(self) -> bool:
        return not all(x.isfinite().all() for x in self.model.policy.parameters())

    def save(self, out: Path) -> None:
        for name, content in self._best.files.items():
            write_file(out / name, content)


def _registered(typed: str) -> str:
    return "".join(typed.rpartition(":")[:2]) + find_spec(typed).id


def _selection_return(model: Any, recipe: BaselineRecipe, seed: int) -> float:
    statistics = model.get_vec_normalize_env()
    envs = [gymnasium.make(recipe.env) for _ in range(recipe.selection_episodes)]
    running = {env: env.reset(seed=episode_seed(seed, i, Purpose.SELECTION))[0] for i, env in enumerate(envs)}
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
