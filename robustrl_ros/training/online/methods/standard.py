"""The base learners: PPO (Schulman et al., 2017) and SAC (Haarnoja et al., 2018), as Stable-Baselines3 has them.

Departures: PPO divides rewards by their root mean square times a third of the horizon, and moves its observation
statistics between updates only. On a card its critic reads the true state (Pinto et al., 2018).
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import Options
from robustrl_ros.engine.loop import Loop
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.learner import Spaces, Start, box
from robustrl_ros.training.online.methods.base import Algorithm
from robustrl_ros.training.online.ppo import Ppo
from robustrl_ros.training.online.recurrent_ppo import RecurrentPpo
from robustrl_ros.training.online.roles import CardRole, VectorRole
from robustrl_ros.training.online.sac import Sac
from robustrl_ros.training.online.training_setup import TrainingSetup
from robustrl_ros.training.online.warm_start import checkpoint_of
from robustrl_ros.training.trainer import Report


def _start(setup: TrainingSetup, algorithm: str) -> Start | None:
    if setup.recipe.imitation:
        raise InputError("only a card is trained by imitation", "imitation")
    with within("from"):
        return checkpoint_of(setup.unshifted.plan, algorithm) if setup.recipe.start else None


class PlainPpo(Algorithm):
    """PPO."""

    class Settings(Options):
        anchor: float = Field(0, ge=0)  # the weight of the divergence from the policy that it starts from
        lstm: int = Field(0, ge=0, le=1024)  # the width of a recurrent policy's memory

    def build(self) -> None:
        setup, card = self.setup, self.setup.card
        if card and setup.recipe.start and setup.recipe.normalize is False:
            raise InputError("a card that starts from a policy keeps that policy's statistics", "normalize")
        self.role = CardRole(setup.plan, card.student, card.hidden) if card else VectorRole(setup.runner)
        if self.options.lstm:
            learner: Ppo = RecurrentPpo(setup.recipe, self.role.spaces, self.seed, self.options.lstm)
            self.role.make_recurrent()
        else:
            learner = Ppo(setup.recipe, self.role.spaces, self.seed, None if card else _start(setup, "ppo"))
        self.learner = learner
        self.learners.append(learner)
        if card and setup.recipe.start:
            learner.statistics.training = False  # type: ignore[union-attr]
        if weight := self.options.anchor:
            if not setup.recipe.start:
                raise InputError("it holds a policy near the one that it starts `from`; name one", "options", "anchor")
            learner.penalise(
                lambda observations: (
                    weight * learner.divergence(learner.first_actor(observations), learner.actor(observations))
                )
            )

    def observe(self, loop: Loop) -> Inputs:
        return super().observe(loop) | self.learner.remembered(len(loop.episodes), first=not loop.plant.step)

    def act(self, inputs: Inputs) -> np.ndarray:
        return self.learner.act(inputs["observation"], inputs.get("memory"))

    def warm_start(self, out: Path, report: Report) -> None:
        card = self.setup.card
        if card and card.imitates:
            # A late command is a late observation seen from the other end, and only there can a teacher see past it.
            shifts = [
                spec.model_copy(update={"param": "obs_delay"}) if str(spec.param).lower() == "action_delay" else spec
                for spec in self.setup.specs
            ]
            self.learner.adopt(card.imitate(self.setup.runner_under(shifts), self.seed, out, report))
        elif card and card.weights:
            self.learner.adopt(card.weights)

    def add_adversary(self, outputs: int) -> Ppo:
        """A second PPO, which reads the `state`, answers within ±1, and learns to lower the reward."""
        settings = {key: x for key, x in self.recipe.hyperparameters.items() if key.lower() != "policy_kwargs"}
        recipe = self.recipe.model_copy(update={"hyperparameters": settings, "normalize": True, "warm_up": 0})
        spaces, seed = Spaces(box(self.role.spaces.state_width), box(outputs, 1)), (self.seed + 1) % 2**31
        self.learners.append(adversary := Ppo(recipe, spaces, seed, reads="state", chooses="adversary_action", sign=-1))
        return adversary


class PlainSac(Algorithm):
    """SAC."""

    def build(self) -> None:
        setup = self.setup
        if setup.card:
            raise InputError("a card is trained by PPO, or by a method that builds on it", "method")
        if setup.recipe.warm_up:
            raise InputError("this is PPO's; SAC has the hyperparameter learning_starts", "warm_up")
        self.role = VectorRole(setup.runner)
        if not isinstance(self.role.spaces.action_space, Box):
            raise InputError("SAC needs continuous actions, and this task's are discrete", "method")
        self.learners.append(learner := Sac(setup.recipe, self.role.spaces, self.seed, _start(setup, "sac")))
        if (idle := learner.model.learning_starts) >= (steps := setup.recipe.steps):
            raise InputError(
                f"in these {idle:,} steps the policy does not learn, and that is all of them; lower it, as in "
                f"--set hyperparameters.learning_starts={steps // 10}",
                "hyperparameters",
                "learning_starts",
            )
