"""A method changes what its learner is shown, what happens in a step, or what is learnt from it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options
from robustrl_ros.core.registry import Registry
from robustrl_ros.engine.loop import Loop
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.experience import Experience, View
from robustrl_ros.training.folders import OF_AN_ATTACKER
from robustrl_ros.training.ground import Ground
from robustrl_ros.training.learner import Learner
from robustrl_ros.training.seats import Seat


class Method:
    """A subclass writes `build`, which gives it a `seat` and its `learners`."""

    Settings: ClassVar[type[Options]] = Options  # a recipe's `options`
    attacks: ClassVar[bool] = False  # it makes an attacker, not a policy

    seat: Seat

    def __init__(self, ground: Ground, seed: int) -> None:
        self.ground, self.seed = ground, seed
        with within("options"):
            self.options: Any = self.Settings.build(ground.recipe.options)
        self.learners: list[Learner] = []  # the first is the one that acts, and is saved
        self.build()

    @classmethod
    def shifts(cls, specs: list[ShiftSpec], ground: Ground) -> list[ShiftSpec]:
        """What it trains under, given what the recipe states."""
        return specs

    def build(self) -> None:
        raise NotImplementedError

    @property
    def rollout(self) -> int:
        return self.ground.recipe.rollout or self.learners[0].rollout

    def warm_start(self, out: Path, report: Callable[[str], None]) -> None:
        """Whatever comes before the first step, and takes time."""

    def show(self, view: View) -> View:
        return view

    def act(self, view: View) -> np.ndarray:
        return self.learners[0].act(view["seen"])

    def step(self, loop: Loop, view: View, actions: Signals) -> View:
        """Returns what else to keep of the transition."""
        loop.step(actions)
        return {}

    def learn(self, experience: Experience) -> None:
        self.learners[0].learn(experience)

    def figures(self) -> dict[str, float]:
        """For the log."""
        return dict(self.learners[0].model.logger.name_to_value)

    def diverged(self) -> bool:
        return not all(x.isfinite().all() for each in self.learners for x in each.model.policy.parameters())

    def parts(self) -> dict[str, Any]:
        return {f"learner {index}": learner.parts() for index, learner in enumerate(self.learners)}

    def resume(self, steps: int) -> None:
        for learner in self.learners:
            learner.resume(steps)

    def files(self) -> Sequence[str]:
        """Those that `save` writes."""
        return OF_AN_ATTACKER if self.attacks else self.seat.files

    def save(self, out: Path, about: dict[str, Any]) -> None:
        self.seat.save(self.learners[0], out, about)


METHODS: Registry[type[Method]] = Registry("method")
