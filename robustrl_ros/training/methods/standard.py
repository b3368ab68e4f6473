"""The base learners: PPO (Schulman et al., 2017) and SAC (Haarnoja et al., 2018), as Stable-Baselines3 has them.

Departures: PPO divides rewards by their root mean square times a third of the horizon, and moves its observation
statistics between updates only. On a card its critic reads the true state (Pinto et al., 2018).
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import Options
from robustrl_ros.training.learner import continuous
from robustrl_ros.training.methods.base import METHODS, Method
from robustrl_ros.training.ppo import Ppo
from robustrl_ros.training.sac import Sac
from robustrl_ros.training.seats import CardSeat, FlatSeat, Seat, box
from robustrl_ros.training.start import checkpoint_of


def _start(method: Method, algorithm: str) -> Any:
    if method.ground.recipe.imitation:
        raise InputError("only a card is trained by imitation", "imitation")
    with within("from"):
        return checkpoint_of(method.ground.unshifted.plan, algorithm) if method.ground.recipe.start else None


@METHODS.register("ppo")
class PlainPpo(Method):
    """PPO."""

    class Settings(Options):
        anchor: float = Field(0, ge=0)  # the weight of the divergence from the policy that it starts from

    def build(self) -> None:
        ground, card = self.ground, self.ground.card
        if card and ground.recipe.start and ground.recipe.normalize is False:
            raise InputError("a card that starts from a policy keeps that policy's statistics", "normalize")
        self.seat = CardSeat(ground.plan, card.card, card.hidden) if card else FlatSeat(ground.runner)
        learner = self.learner = Ppo(ground.recipe, self.seat, self.seed, None if card else _start(self, "ppo"))
        self.learners.append(learner)
        if card and ground.recipe.start:
            learner.statistics.training = False  # type: ignore[union-attr]
        if weight := self.options.anchor:
            if not ground.recipe.start:
                raise InputError("it holds a policy near the one that it starts `from`; name one", "options", "anchor")
            learner.penalties.append(lambda seen: weight * learner.divergence(learner.first(seen), learner.actor(seen)))

    def warm_start(self, out: Path, report: Callable[[str], None]) -> None:
        card = self.ground.card
        if card and card.imitates:
            self.learner.adopt(card.imitate(self.ground.specs, self.seed, out, report))
        elif card and card.weights:
            self.learner.adopt(card.weights)

    def opponent(self, outputs: int) -> Ppo:
        """A second PPO, which reads the view's `state` and answers within ±1."""
        seat, recipe = Seat(), self.ground.recipe
        seat.observation_space, seat.action_space = box(self.seat.state_width), box(outputs, 1)
        settings = {key: x for key, x in recipe.hyperparameters.items() if key.lower() != "policy_kwargs"}
        fresh = recipe.model_copy(update={"hyperparameters": settings, "normalize": True, "warm_up": 0})
        self.learners.append(opponent := Ppo(fresh, seat, (self.seed + 1) % 2**31, None))
        return opponent


@METHODS.register("sac")
class PlainSac(Method):
    """SAC."""

    def build(self) -> None:
        ground = self.ground
        if ground.card:
            raise InputError("a card is trained by PPO, or by a method that builds on it", "method")
        if ground.recipe.warm_up:
            raise InputError("this is PPO's; SAC has the hyperparameter learning_starts", "warm_up")
        self.seat = FlatSeat(ground.runner)
        continuous(self.seat, "SAC")
        self.learners.append(learner := Sac(ground.recipe, self.seat, self.seed, _start(self, "sac")))
        if (idle := learner.model.learning_starts) >= (steps := ground.recipe.steps):
            raise InputError(
                f"in these {idle:,} steps the policy does not learn, and that is all of them; lower it, as in "
                f"--set hyperparameters.learning_starts={steps // 10}",
                "hyperparameters",
                "learning_starts",
            )
