"""Stable-Baselines3 policies: a zip, a bundle's card, an RL Zoo folder, or a model in memory."""

from __future__ import annotations

import copy
import re
import reprlib
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from gymnasium import spaces
from pydantic import Field

from robustrl_ros.core.documents import MAX_BYTES, Document
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options, check_format
from robustrl_ros.core.plugins import require
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.ports import Ports
from robustrl_ros.policies.sb3_files import Checkpoint, Statistics, read_statistics, reading

FORMAT = 1
_METHODS = {
    "dqn": {"action_value"}, "ppo": {"value", "gaussian"}, "a2c": {"value", "gaussian"},
    "sac": {"action_value", "gaussian"}, "td3": {"action_value"},
}  # fmt: skip


class CheckpointCard(Options):
    format: int = FORMAT
    description: str = ""
    credit: str = ""
    env: str = ""  # the one that it was trained on, for people and as a default
    training_seed: int | None = None
    checkpoint: str
    statistics: str | None = None  # a VecNormalize file, or `none`. By default it is looked for beside the zip
    frame_stack: int = Field(1, ge=1, le=1000)


class _Spaces(PolicySource):
    algorithm: str
    statistics: Statistics | None = None
    frames = 1
    env = ""

    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]

    def ports(self, interface: Interface) -> Ports:
        ports = Ports(interface)
        ports.check(self.observation_space, self.action_space, self.frames)
        for key, mean in self.statistics.mean.items() if self.statistics else ():
            shape = ports.observations[key].shape if key in ports.observations else None
            if mean.shape != shape:
                raise InputError(
                    f"the VecNormalize statistics are of observations {key}{mean.shape}, but this environment gives "
                    f"{shape or ', '.join(ports.observations)}; they belong to another run"
                )
        return ports

    def reads(self, interface: Interface) -> frozenset[str]:
        return self.ports(interface).reads

    def methods(self) -> frozenset[str]:
        lacking = set() if isinstance(self.action_space, spaces.Box) else {"gaussian"}
        return frozenset({"forward", *_METHODS[self.algorithm]} - lacking)

    def deviations(self) -> dict[str, np.ndarray]:
        known = self.statistics.deviation if self.statistics else {}
        return {f"observation/{key}" if key else "observation": x for key, x in known.items()}


class CheckpointSource(_Spaces):
    def __init__(self, path: Path, name: str, statistics: Path | bool = True, frames: int = 1) -> None:
        """`statistics` is their file, True to look for it, or False to go without."""
        self.name, self.frames = name, frames
        self.checkpoint = checkpoint = Checkpoint(path)
        self.algorithm, self.training_seed = checkpoint.algorithm, checkpoint.seed
        self.observation_space, self.action_space = checkpoint.observation_space, checkpoint.action_space
        found = _find_statistics(checkpoint) if statistics is True else statistics
        self.statistics = read_statistics(found) if found else None
        self.origins = [path, found] if found else [path]

    def files(self) -> list[Path]:
        return self.origins

    def load(self, interface: Interface) -> Policy:
        require("stable_baselines3", "rl", "a Stable-Baselines3 checkpoint")
        from robustrl_ros.policies.sb3_policy import build_module, wrap

        return wrap(build_module(self.checkpoint), self.ports(interface), self.statistics, self.frames)


class ModelSource(_Spaces):
    """A model that the user has loaded, with the `VecNormalize` of its environment as it is now."""

    def __init__(self, model: Any, name: str) -> None:
        self.name, self._module, self.training_seed = name, model.policy, model.seed or 0
        bases = [base.__name__.lower() for base in type(model).__mro__]
        if not (known := [base for base in bases if base in _METHODS]):
            raise InputError(f"{type(model).__name__} is none of DQN, PPO, A2C, SAC and TD3; wrap it in a Policy")
        self.algorithm = known[0]
        self.observation_space, self.action_space = model.observation_space, model.action_space
        if (wrapper := model.get_vec_normalize_env()) is not None and wrapper.norm_obs:
            parts = wrapper.obs_rms if isinstance(wrapper.obs_rms, dict) else {"": wrapper.obs_rms}
            moments = {key: (part.mean.copy(), part.var.copy()) for key, part in parts.items()}
            self.statistics = Statistics.of(moments, wrapper.epsilon, wrapper.clip_obs)
        elif wrapper is None and self.algorithm in ("ppo", "a2c") and model._last_original_obs is not None:
            raise InputError("it was trained under VecNormalize; load it with env=VecNormalize.load(...)")

    def load(self, interface: Interface) -> Policy:
        from robustrl_ros.policies.sb3_policy import wrap

        # Without its distributions: they hold tensors from the last update, which cannot be copied.
        parts = [part.action_dist for part in self._module.modules() if hasattr(part, "action_dist")]
        module = copy.deepcopy(self._module, {id(part): None for part in parts})
        return wrap(module, self.ports(interface), self.statistics)


def _find_statistics(checkpoint: Checkpoint) -> Path | None:
    path, normalised = checkpoint.path, checkpoint.was_normalised()
    if normalised is False:
        return None
    # CheckpointCallback's name for them comes first, then this zip's own, then the only such file near it.
    own = [re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem), f"{path.stem}_vecnormalize"]
    near = sorted(file for pattern in ("*.pkl", "*/vecnormalize.pkl") for file in path.parent.glob(pattern))
    near = [file for file in near if file.parent == path.parent or (file.parent / "args.yml").is_file()]
    found = [file for file in near if file.stem in own] or [
        file for file in near if re.search(r"vec_?norm", file.stem.lower()) and not file.stem.endswith("_steps")
    ]
    card = f"write a card with `checkpoint: {path.name}` and `statistics:`"
    if len(found) > 1:
        raise InputError(f"{' and '.join(map(str, found))} could each be the statistics of {path.name}; {card} one")
    if normalised and not found:
        raise InputError(
            f"{path} was trained under VecNormalize, but its statistics were left behind. Put vecnormalize.pkl beside "
            f"it, or {card} their path (`none`, if only rewards were normalised)"
        )
    return found[0] if found else None


def read_checkpoint_card(document: Document, path: Path, name: str) -> CheckpointSource:
    with document.placing():
        check_format(document.data, FORMAT, "cards")
        card = CheckpointCard.build(document.data)
        statistics: Path | bool = card.statistics is None
        if card.statistics and card.statistics.lower() != "none":
            statistics = path.parent / Path(card.statistics).expanduser()
        with within("checkpoint"):
            file = path.parent / Path(card.checkpoint).expanduser()
            source = CheckpointSource(file, name, statistics, card.frame_stack)
    source.env, source.origins = card.env, [path, *source.origins]
    if card.training_seed is not None:
        source.training_seed = card.training_seed
    return source


def _zoo_settings(path: Path) -> dict[str, Any]:
    """RL Zoo dumps an OrderedDict with Python's tags. BaseLoader ignores tags, and gives every value as text."""
    with reading(path, "RL Zoo's config.yml"), path.open("rb") as file:
        data = yaml.load(file.read(MAX_BYTES), yaml.BaseLoader)
        pairs = dict(data[0]) if isinstance(data, list) else data
        return {key: x if isinstance(x, str) else reprlib.repr(x) for key, x in pairs.items()}  # aliases can be vast


def read_checkpoint(path: Path) -> CheckpointSource:
    """A zip, or a folder with one. RL Zoo's settings, where they lie beside it, are followed."""
    name = path.stem if path.is_file() and path.stem not in ("model", "best_model") else None
    if path.is_dir():
        zips = sorted(path.glob("*.zip"))
        final = [file for file in zips if (path / file.stem).is_dir()]  # RL Zoo's ENV.zip, beside ENV/
        if len(final or zips) != 1:
            raise InputError(f"{path} holds {', '.join(file.name for file in zips[:20])}; name the one that you mean")
        path = (final or zips)[0]
    folder = path.parent
    configs = [file.with_name("config.yml") for file in (*folder.glob("args.yml"), *folder.glob("*/args.yml"))]
    if len(configs) != 1 or not configs[0].is_file():
        return CheckpointSource(path, name or folder.name)
    settings = {key: x for key, x in _zoo_settings(configs[0]).items() if x not in ("false", "null", "", "[]")}
    for key in settings.keys() & {"env_wrapper", "vec_env_wrapper"}:
        raise InputError(
            f"{configs[0]}: it was trained under the {key} {settings[key][:200]}, which is code and is not run. "
            f"Register an environment with that wrapper, and name this policy by a card with `checkpoint: {path.name}`"
        )
    with reading(configs[0], "RL Zoo's config.yml"):
        frames = CheckpointCard.build({"checkpoint": "", "frame_stack": settings.get("frame_stack")}).frame_stack
    source = CheckpointSource(path, name or folder.name, "normalize" in settings, frames)
    if "normalize" in settings and len(source.origins) == 1:
        raise InputError(
            f"{configs[0]} says `normalize`, but vecnormalize.pkl was left behind; put it beside that file"
        )
    source.origins.append(configs[0])
    return source
