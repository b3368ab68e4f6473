"""A method changes what its learner observes, what happens in a step, or what is learnt from it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options
from robustrl_ros.engine.loop import Loop
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.learner import Learner
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.roles import Role
from robustrl_ros.training.online.training_setup import TrainingSetup
from robustrl_ros.training.trainer import Report


class Algorithm:
    """A subclass writes `build`, which gives it a `role` and its `learners`."""

    Settings: ClassVar[type[Options]] = Options  # a recipe's `options`
    attacks: ClassVar[bool] = False  # it makes an attacker, not a policy

    role: Role

    def __init__(self, recipe: OnlineRecipe, seed: int) -> None:
        self.recipe, self.seed, self.setup = recipe, seed, TrainingSetup(recipe, self.attacks, self.shifts)
        with within("options"):
            self.options: Any = self.Settings.build(recipe.options)
        self.learners: list[Learner] = []  # the first is the one that acts, and is saved
        self.build()

    def shifts(self, specs: list[ShiftSpec], setup: TrainingSetup) -> list[ShiftSpec]:
        """What it trains under, given what the recipe states."""
        return specs

    def build(self) -> None:
        raise NotImplementedError

    @property
    def rollout(self) -> int:
        return self.recipe.rollout or self.learners[0].rollout

    def warm_start(self, out: Path, report: Report) -> None:
        """Whatever comes before the first step, and takes time."""

    def observe(self, loop: Loop) -> Inputs:
        return self.role.observe(loop)

    def act(self, inputs: Inputs) -> np.ndarray:
        return self.learners[0].act(inputs["observation"])

    def step(self, loop: Loop, inputs: Inputs, actions: Signals) -> Inputs:
        """Returns what else to keep of the transition."""
        loop.step(actions)
        return {}

    def learn(self, experience: Experience) -> None:
        for learner in self.learners:
            learner.learn(experience)

    def figures(self) -> dict[str, float]:
        """For the log."""
        return dict(self.learners[0].model.logger.name_to_value)

    def diverged(self) -> bool:
        return not all(x.isfinite().all() for each in self.learners for x in each.model.policy.parameters())

    def parts(self) -> dict[str, Any]:
        return {f"learner {index}": learner.parts() for index, learner in enumerate(self.learners)}

    def save(self, out: Path, about: dict[str, Any]) -> None:
        self.role.save(self.learners[0], out, about)
