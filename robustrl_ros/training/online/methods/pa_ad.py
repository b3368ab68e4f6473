"""PA-AD (Sun et al., 2022): PPO trains a director, which says where a fixed policy's action should go, and an actor
finds the perturbation by gradient steps. So the learner searches the space of actions, not that of observations.

Departures: the director also reads the policy's clean action. For a continuous action, the actor maximises the movement
along the direction, where the paper adds the movement's length to a cosine. It is one run, not the best of a search.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from robustrl_ros.attacks.first_order import MAX_STEPS
from robustrl_ros.attacks.learned import ACTOR_STEPS, director_input, follow_director
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.stage import Context
from robustrl_ros.engine.loop import Loop
from robustrl_ros.training.online.attacker_role import PerturberRole
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.learner import Spaces, box
from robustrl_ros.training.online.methods.optimal_attack import OptimalAttack
from robustrl_ros.training.online.ppo import Ppo
from robustrl_ros.training.online.training_setup import TrainingSetup


class _DirectorRole(PerturberRole):
    """The action is a target choice, or else a direction. For several choices at once it is a score for each option."""

    def __init__(self, setup: TrainingSetup, options: dict[str, Any]) -> None:
        super().__init__(setup, options | {"attack": "steer"})  # which refuses a policy that has no gradient
        self.steps, outputs = options["steps"], self.knowledge.outputs
        action = Discrete(outputs) if len(self.knowledge.choices) == 1 else box(outputs, 1)
        self.spaces = Spaces(box(self.width + outputs), action, setup.recipe.hidden)

    def begin(self, loop: Loop) -> None:
        super().begin(loop)
        self._context = Context(loop.interface, loop.seeds, "director")

    def _victim(self, loop: Loop) -> Victim:
        context = self._context
        context.step, context.now, context.victim = loop.plant.step, loop.plant.now, self.victim_state()
        return Victim(self.knowledge, self.budget, loop.observation, context)

    def observe(self, loop: Loop) -> Inputs:
        return dict.fromkeys(("observation", "state"), director_input(self._victim(loop), self.reads))

    def perturbation(self, action: np.ndarray, epsilon: np.ndarray, loop: Loop) -> np.ndarray:
        output = np.eye(self.knowledge.outputs)[action] if isinstance(self.spaces.action_space, Discrete) else action
        ball = self.budget.ball(loop.observation.signals, epsilon)
        return follow_director(self._victim(loop), ball, output, self.steps)

    def keep(self, rows: np.ndarray) -> None:
        super().keep(rows)
        self._context.keep(rows)

    def save(self, learner: Ppo, out: Path, about: dict[str, Any]) -> None:
        self.write("pa_ad", learner.perceptron(), out, about)


class PaAd(OptimalAttack):
    """An attacker for `attack: pa_ad`."""

    class Settings(OptimalAttack.Settings):
        boost: float = Field(1, ge=1, le=100)
        steps: int = Field(ACTOR_STEPS, ge=1, le=MAX_STEPS)  # the actor's

    def build_role(self, shift: dict[str, Any]) -> PerturberRole:
        return _DirectorRole(self.setup, shift)
