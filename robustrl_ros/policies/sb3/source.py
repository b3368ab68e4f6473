"""Stable-Baselines3 policies: a zip, a bundle's card, an RL Zoo folder, or a model in memory."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import require
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.checkpoint_card import CheckpointCard, SideFiles
from robustrl_ros.policies.flat import ExportSource
from robustrl_ros.policies.networks.base import TORCHSCRIPT
from robustrl_ros.policies.ports import Ports
from robustrl_ros.policies.preprocessing import Preprocessing, Statistics
from robustrl_ros.policies.sb3.files import Checkpoint
from robustrl_ros.policies.sb3.last_observations import LastObservations
from robustrl_ros.policies.sb3.statistics_search import find_statistics

_METHODS = {
    "dqn": {"action_value"}, "ppo": {"value", "gaussian"}, "a2c": {"value", "gaussian"},
    "sac": {"action_value", "gaussian"}, "td3": {"action_value"},
}  # fmt: skip


class _Spaces(PolicySource):
    algorithm: str
    statistics: Statistics | None = None
    frames = 1
    env = ""

    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]

    @property
    def _start(self) -> Any:
        return getattr(self.action_space, "start", 0)

    def preprocessing(self, interface: Interface) -> Preprocessing:
        ports = Ports(interface, ignored_start=self._start)
        ports.check(self.observation_space, self.action_space, self.frames)
        return Preprocessing(ports, self.statistics, self.frames)

    def reads(self, interface: Interface) -> frozenset[str]:
        return self.preprocessing(interface).ports.reads

    def methods(self) -> frozenset[str]:
        lacking = set() if isinstance(self.action_space, spaces.Box) else {"gaussian"}
        return frozenset() if np.any(self._start) else frozenset({"forward", *_METHODS[self.algorithm]} - lacking)

    def why_no_gradient(self) -> str:
        return f"its choices start at {self._start}, and Stable-Baselines3 scores them from 0"

    def deviations(self) -> dict[str, np.ndarray]:
        parts = getattr(self.observation_space, "spaces", {"": self.observation_space})
        return {
            f"observation/{key}" if key else "observation": x[..., -(parts[key].shape[-1] // self.frames) :]
            for key, x in (self.statistics.deviation if self.statistics else {}).items()
        }


class CheckpointSource(_Spaces):
    def __init__(self, path: Path, name: str, card: Path | None = None) -> None:
        self.checkpoint = checkpoint = Checkpoint(path)
        self._side = side = SideFiles(path, card)
        self.name, self.algorithm, self.env, self.frames = name, checkpoint.algorithm, side.env, side.frames
        self.training_seed = checkpoint.seed if side.card.training_seed is None else side.card.training_seed
        self.observation_space, self.action_space = checkpoint.observation_space, checkpoint.action_space
        if side.card.rescale_actions is not None:
            raise InputError(f"{side.card_path} has rescale_actions, but a zip says by itself how its actions scale")
        if side.zoo:
            side.zoo.check_algorithm(checkpoint.algorithm, path)
        file, self._assumed = find_statistics(checkpoint, side)
        self.statistics = file.statistics if file else None
        self._files = side.files(path, *([file.path] if file else []))

    def files(self) -> list[Path]:
        return self._files

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._side.task_options(task, stated)

    def assumptions(self, interface: Interface) -> list[str]:
        return [*self._side.assumptions(), *self._assumed]

    def reads(self, interface: Interface) -> frozenset[str]:
        reads = super().reads(interface)
        if not self._side.card.env and not interface.robot:
            self._check_bounds(interface)
        return reads

    def _check_bounds(self, interface: Interface) -> None:
        """Bounds differ between versions of an environment. An observation beyond them shows another one."""
        last, space = self.checkpoint.last, self.observation_space
        signal, raw = interface.observations.get("observation"), (last.original or last.seen or {}).get("")
        if not isinstance(space, spaces.Box) or raw is None or signal is None or signal.low is None:
            return
        if raw.shape[1:] == space.shape == signal.shape:
            beyond = (raw < signal.low) & (space.low < signal.low) | (raw > signal.high) & (space.high > signal.high)
            for row in raw[beyond.reshape(len(raw), -1).any(axis=1)]:
                raise InputError(
                    f"{self.name} saw the observation {row} in training, but this environment gives them from "
                    f"{signal.low} to {signal.high}. It was trained on another, or under a wrapper such as "
                    f"NormalizeObservation. To run it here all the same, {self._side.advice('env: ID')}"
                )

    def load(self, interface: Interface) -> Policy:
        require("stable_baselines3", "rl", "a Stable-Baselines3 checkpoint")
        from robustrl_ros.policies.sb3.policy import build_module, wrap

        return wrap(build_module(self.checkpoint), self.preprocessing(interface))


class ModelSource(_Spaces):
    """A model that the user has loaded, with the `VecNormalize` and `VecFrameStack` of its environment as they are."""

    def __init__(self, model: Any, name: str) -> None:
        self.name, self._module, self.training_seed = name, model.policy, model.seed or 0
        bases = [base.__name__.lower() for base in type(model).__mro__]
        if not (known := [base for base in bases if base in _METHODS]):
            raise InputError(f"{type(model).__name__} is none of DQN, PPO, A2C, SAC and TD3; wrap it in a Policy")
        self.algorithm = known[0]
        self.observation_space, self.action_space = model.observation_space, model.action_space
        env = model.env
        while env is not None:
            if "stacked_obs" in vars(env):
                self.frames *= env.stacked_obs.n_stack
            env = vars(env).get("venv")
        if (wrapper := model.get_vec_normalize_env()) is None:
            self._check_raw(model)
        elif wrapper.norm_obs:
            parts = wrapper.obs_rms if isinstance(wrapper.obs_rms, dict) else {"": wrapper.obs_rms}
            moments = {key: (part.mean.copy(), part.var.copy()) for key, part in parts.items()}
            self.statistics = Statistics.of(moments, wrapper.epsilon, wrapper.clip_obs)

    def _check_raw(self, model: Any) -> None:
        seen, original = (
            x if x is None or isinstance(x, dict) else {"": x} for x in (model._last_obs, model._last_original_obs)
        )
        on_policy = self.algorithm in ("ppo", "a2c")
        last = LastObservations(seen, original, on_policy, model.num_timesteps, bool(model._total_timesteps))
        normalised, remedy = last.normalised(), "load it with env=VecNormalize.load(...)"
        if normalised or (last.wrapped and normalised is None):
            raise InputError(f"it was trained under VecNormalize; {remedy}")
        if normalised is None and last.steps and model.env is None:
            raise InputError(f"was it trained under VecNormalize? If so, {remedy}; if not, with its plain environment")

    def load(self, interface: Interface) -> Policy:
        from robustrl_ros.policies.sb3.policy import wrap

        # Without its distributions: they hold tensors from the last update, which cannot be copied.
        parts = [part.action_dist for part in self._module.modules() if hasattr(part, "action_dist")]
        module = copy.deepcopy(self._module, {id(part): None for part in parts})
        return wrap(module, self.preprocessing(interface))


def read_checkpoint_card(document: Document, path: Path, name: str) -> PolicySource:
    file = path.parent / Path(CheckpointCard.read(document).checkpoint).expanduser()
    with document.placing(), within("checkpoint"):
        if file.suffix.lower() in (".onnx", *TORCHSCRIPT):
            return ExportSource(file, name, path)
        return CheckpointSource(file, name, path)


def read_checkpoint(path: Path) -> CheckpointSource:
    """A zip, or a folder with one."""
    name = path.stem if path.is_file() and path.stem not in ("model", "best_model") else None
    if path.is_dir():
        zips = sorted(path.glob("*.zip"))
        zips = [file for file in zips if file.stem != "train_eval_metrics"] or zips  # which RL Zoo puts on a hub
        final = [file for file in zips if (path / file.stem).is_dir()]  # RL Zoo's ENV.zip, beside ENV/
        if len(final or zips) != 1:
            raise InputError(f"{path} holds {', '.join(file.name for file in zips[:20])}; name the one that you mean")
        path = (final or zips)[0]
    return CheckpointSource(path, name or path.parent.name)
