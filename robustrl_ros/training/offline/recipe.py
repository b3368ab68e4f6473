"""A recipe for reinforcement learning from a dataset."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import Options
from robustrl_ros.training.offline.dataset_files import locate_dataset
from robustrl_ros.training.recipe import Hidden, TaskRecipe


class Hyperparameters(Options):
    batch_size: int = Field(256, ge=2, le=65_536)
    learning_rate: float = Field(3e-4, gt=0, le=1)
    gamma: float = Field(0.99, ge=0, lt=1)
    tau: float = Field(0.005, gt=0, le=1)  # the share of the way that a target network moves in an update
    reward_scale: float | None = Field(None, gt=0)


class OfflineRecipe(TaskRecipe):
    dataset: str | None = None  # or `--dataset`
    options: dict[str, Any] = Field({})  # the method's own
    steps: int = Field(gt=0, le=10**9)  # updates of the policy
    hidden: Hidden = Field([256, 256])
    checkpoints: int = Field(10, gt=0, le=10_000)
    hyperparameters: Hyperparameters = Hyperparameters()

    def locate(self, folder: Path) -> None:
        super().locate(folder)
        with within("dataset"):
            if not self.dataset:
                raise InputError("name the data to learn from with --dataset; `robustrl collect` makes some")
            self.dataset = str(locate_dataset(self.dataset, folder))
