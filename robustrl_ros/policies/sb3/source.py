"""Stable-Baselines3 policies on disk: a zip, a bundle's card, or an RL Zoo folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import require
from robustrl_ros.policies.base import Policy
from robustrl_ros.policies.sb3.files import Checkpoint
from robustrl_ros.policies.sb3.model import Sb3Source
from robustrl_ros.policies.sb3.side_files import SideFiles
from robustrl_ros.policies.sb3.statistics_search import find_statistics


class CheckpointSource(Sb3Source):
    def __init__(self, path: Path, name: str, card: Path | None = None) -> None:
        self.checkpoint = checkpoint = Checkpoint(path)
        self._side = side = SideFiles(path, card)
        self.name, self.algorithm, self.env, self.frames = name, checkpoint.algorithm, side.env, side.frames
        self.robot = side.card.robot
        self.training_seed = (
            side.card.training_seed if "training_seed" in side.card.model_fields_set else checkpoint.seed
        )
        self.observation_space, self.action_space = checkpoint.observation_space, checkpoint.action_space
        if side.card.rescale_actions is not None:
            raise InputError(f"{side.card_path} has rescale_actions, but a zip says by itself how its actions scale")
        if side.zoo:
            side.zoo.check_algorithm(checkpoint.algorithm, path)
        file, self._assumed = find_statistics(checkpoint, side)
        self.statistics = file.statistics if file else None
        self._files = side.files(path, *([file.path] if file else []))

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._side.task_options(task, stated)

    def assumptions(self, interface: Interface) -> list[str]:
        return [*self._side.assumptions(), *self._assumed]

    def reads(self, interface: Interface) -> frozenset[str]:
        reads = super().reads(interface)
        if not self._side.card.env and interface.is_gymnasium:
            self._check_bounds(interface)
        return reads

    def _check_bounds(self, interface: Interface) -> None:
        """Bounds differ between versions of an environment. An observation beyond them shows another one."""
        from gymnasium import spaces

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
