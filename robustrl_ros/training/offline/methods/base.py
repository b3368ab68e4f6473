"""An offline method is a learner, or a change to a learner's loss, to its data, or to a model that it learns from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from robustrl_ros.core.options import Options
from robustrl_ros.training.offline.networks import Actor
from robustrl_ros.training.offline.recipe import OfflineRecipe
from robustrl_ros.training.offline.transitions import Batch, Transitions
from robustrl_ros.training.onnx_graph import OnnxGraph

Figures = dict[str, Tensor]
"""For the log."""


class Stage(NamedTuple):
    name: str
    updates: int
    update: Callable[[int], Figures]  # is given the count of its updates so far


class Algorithm(nn.Module):
    """A subclass writes `build` and `update`. A checkpoint holds its `state_dict`, and so all its submodules."""

    Settings: ClassVar[type[Options]] = Options  # a recipe's `options`

    actor: Actor

    def __init__(self, recipe: OfflineRecipe, options: Any, data: Transitions) -> None:
        super().__init__()
        self.options, self.data, self.steps, self.hidden = options, data, recipe.steps, recipe.hidden
        given = recipe.hyperparameters
        self.batch_size, self.rate, self.gamma, self.tau = given.batch_size, given.learning_rate, given.gamma, given.tau
        self.build()

    def build(self) -> None:
        raise NotImplementedError

    def stages(self) -> list[Stage]:
        """What it trains, in order. The last is the policy."""
        return [Stage("training the policy", self.steps, self.update)]

    def sample(self, step: int) -> Batch:
        return self.data.sample(self.batch_size)

    def update(self, step: int) -> Figures:
        raise NotImplementedError

    def export(self, graph: OnnxGraph, state: str) -> str:
        return self.actor.export(graph, state)
