"""One training seed of an offline method."""

from __future__ import annotations

import contextlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from robustrl_ros.core.errors import within
from robustrl_ros.results import provenance
from robustrl_ros.training.methods import METHODS
from robustrl_ros.training.offline.dataset_files import files_of, read_dataset
from robustrl_ros.training.offline.methods.base import Algorithm
from robustrl_ros.training.offline.recipe import OfflineRecipe
from robustrl_ros.training.offline.task_fit import TaskFit
from robustrl_ros.training.offline.transitions import Transitions
from robustrl_ros.training.onnx_graph import OnnxGraph
from robustrl_ros.training.outputs import MODEL
from robustrl_ros.training.run import TrainingRun

LOG_UPDATES = 200  # between points in the log


@contextlib.contextmanager
def fast_products() -> Iterator[None]:
    """Let oneDNN multiply matrices, in bfloat16 where the processor has that. It halves a wide layer's time."""
    settings = getattr(torch.backends.mkldnn, "matmul", None)
    if settings is None:  # an older torch, which multiplies in float32
        yield
        return
    before, settings.fp32_precision = settings.fp32_precision, "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = before


class OfflineRun(TrainingRun):
    recipe_type, unit = OfflineRecipe, "updates"

    def __init__(self, recipe: OfflineRecipe, seed: int) -> None:
        super().__init__(recipe, seed)
        kind = pkgutil.resolve_name(f"{__package__}.methods.{METHODS[recipe.method].algorithm}")
        with within("options"):
            options = kind.Settings.build(recipe.options)
        with within("dataset"):
            dataset = read_dataset(path := Path(str(recipe.dataset)))
        self.task = TaskFit(recipe, dataset)
        lengths, returns = dataset.episodes()
        self.notes = [
            f"{path.name} has {len(dataset):,} steps of {self.task.task}, in {len(lengths):,} episodes with a mean "
            f"return of {returns.mean():.4g}.",
            *self.task.notes,
        ]
        self._sha256 = sorted(provenance.fingerprint(files_of(path)).values())
        with within("dataset"):
            self.data = Transitions(dataset, self.task.low, self.task.high, recipe.hyperparameters.reward_scale)
        self.algorithm: Algorithm = kind(recipe, options, self.data)
        self.stages, self.files, self.checkpoints = self.algorithm.stages(), self.task.files, recipe.checkpoints
        self.steps = sum(stage.updates for stage in self.stages)

    def definition(self) -> dict[str, Any]:
        stated = self.recipe.model_dump(mode="json", exclude={"seed", "seeds", "dataset", "robot"}, exclude_none=True)
        return dict(stated | {"task": self.task.task, "sha256": {"dataset": self._sha256}})

    def parts(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm}

    def advance(self, due: int, random: np.random.Generator) -> None:
        progress, first = self.progress, 0
        for stage in self.stages:
            with fast_products():
                while first <= progress["steps"] < min(due, first + stage.updates):
                    figures = stage.update(progress["steps"] - first)
                    progress["steps"] += 1
                    if progress["steps"] % LOG_UPDATES == 0 or progress["steps"] in (due, first + stage.updates):
                        self.log({f"train/{name}": float(x) for name, x in figures.items()})
                        if progress["steps"] == due or self.line_is_due:
                            self.report_progress(stage.name)
            first += stage.updates

    def diverged(self) -> bool:
        return not all(x.isfinite().all() for x in self.algorithm.parameters())

    def save(self, out: Path) -> None:
        data, graph = self.data, OnnxGraph()
        action = self.algorithm.export(graph, graph.standardised(data.mean, data.spread))
        graph.write(
            out / MODEL, data.states, graph("Add", graph("Mul", action, data.radius), data.center), data.actions
        )
        updates = max(self.progress["steps"] - (self.steps - self.recipe.steps), 0)
        said = f"{self.recipe.method} for {updates:,} updates on {Path(self.recipe.dataset).name}"
        self.task.write_card({"description": said, "training_seed": self.seed}, out)
