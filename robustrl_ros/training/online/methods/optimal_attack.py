"""The optimal attack (Zhang et al., 2021): PPO learns the perturbation that lowers a fixed policy's return most.

Departures: the budget starts larger and shrinks to its own, since an adversary whose exploration never fells its victim
has almost nothing to learn from. It is one run, where the paper keeps the best of a search over hyperparameters.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.options import Options
from robustrl_ros.engine.loop import Loop
from robustrl_ros.training.online.attacker_role import PerturberRole
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.learner import Spaces, box
from robustrl_ros.training.online.methods.base import Algorithm
from robustrl_ros.training.online.ppo import Ppo
from robustrl_ros.training.online.training_setup import TrainingSetup


class _AdversaryRole(PerturberRole):
    """The action is the perturbation, as a share of ε."""

    def __init__(self, setup: TrainingSetup, options: dict[str, Any]) -> None:
        super().__init__(setup, options | {"attack": "random"})
        self.spaces = Spaces(box(self.width), box(self.budget.width, 1), setup.recipe.hidden)

    def perturbation(self, action: np.ndarray, epsilon: np.ndarray, loop: Loop) -> np.ndarray:
        return np.asarray(epsilon * np.clip(action, -1, 1))

    def save(self, learner: Ppo, out: Path, about: dict[str, Any]) -> None:
        moves = {part.target.name: len(part.scale) for part in self.budget.parts}
        self.write("optimal", learner.perceptron(), out, about, moves=moves)


class OptimalAttack(Algorithm):
    """An attacker for `attack: optimal`."""

    attacks = True
    role: PerturberRole

    class Settings(Options):
        boost: float = Field(5, ge=1, le=100)  # the first budget, as a multiple of the last
        ramp: float = Field(0.6, gt=0, le=1)  # the share of training over which it shrinks
        # The rest are an `adversarial` shift's.
        severity: float | str
        norm: str | None = None
        units: str | None = None
        scales: dict[str, Any] | None = None

    def build_role(self, shift: dict[str, Any]) -> PerturberRole:
        return _AdversaryRole(self.setup, shift)

    def build(self) -> None:
        self.role = self.build_role(self.options.model_dump(exclude={"boost", "ramp"}, exclude_none=True))
        self.adversary = Ppo(self.recipe, self.role.spaces, self.seed, sign=-1)
        self.learners.append(self.adversary)

    def act(self, inputs: Inputs) -> np.ndarray:
        left = 1 - self.adversary.steps / (self.options.ramp * self.recipe.steps)
        self.role.boost = self.options.boost ** max(left, 0)
        return super().act(inputs)
