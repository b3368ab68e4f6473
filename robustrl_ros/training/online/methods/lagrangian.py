"""PPO-Lagrangian (Ray, Achiam and Amodei, 2019): a multiplier on the cost rises while the mean episode is over budget.

Departures: both advantages are standardised before they are mixed, and the multiplier's step is the overspend as a
share of the budget, at most 1. So its rate does not depend on the task's units.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.training.online.critic import Critic
from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.methods.standard import PlainPpo

Value = Callable[[np.ndarray], np.ndarray]


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean()) / (x.std() + 1e-8)


class Lagrangian(PlainPpo):
    """PPO within a budget of cost."""

    class Settings(PlainPpo.Settings):
        budget: float | None = Field(None, gt=0)  # of an episode; by default the task's
        multiplier_rate: float = Field(0.2, gt=0)

    def build(self) -> None:
        super().build()
        budget = self.options.budget or self.setup.plan.task.cost_budget
        if not budget:
            problem = "this task has no budget of its own, so give one. It binds only if the task's `info` has a `cost`"
            raise InputError(problem, "options", "budget")
        self.budget, self.multiplier, self.spent = float(budget), np.zeros(1), 0.0
        self.cost_critic = Critic(self.role.spaces.state_width)
        self.length = np.full(1, float(self.setup.plan.interface.steps))  # of the episodes that last ended

    def costs(self, experience: Experience) -> np.ndarray:
        return experience["cost"]

    def following(self, experience: Experience, value: Value, reads: str, harm: int) -> np.ndarray:
        """What the next states are worth. `harm` is 1 for a cost, and −1 for a reward."""
        return value(experience[f"next_{reads}"])

    def learn(self, experience: Experience) -> None:
        learner, critic, costs = self.learner, self.cost_critic, self.costs(experience)
        if experience.ended:
            self.length[:] = np.mean([row["steps"] for row in experience.ended])
        self.spent = float(costs.mean() * self.length[0])
        if learner.steps >= self.recipe.warm_up:
            over = min(self.spent / self.budget - 1, 1)
            self.multiplier[:] = max(self.multiplier[0] + self.options.multiplier_rate * over, 0)
        ahead, expected = self.following(experience, critic, "state", 1), critic(experience["state"])
        harms = experience.advantages(costs / self.budget, expected, ahead, learner.gamma, learner.gae_lambda)
        critic.fit(experience["state"], harms + expected)
        ahead = self.following(experience, learner.value, learner.critic_reads, -1)
        gains, values = learner.assess(experience, ahead)
        mixed = (_standardised(gains) - self.multiplier * _standardised(harms)) / (1 + self.multiplier)
        learner.improve(experience, mixed, values, gains + values)

    def figures(self) -> dict[str, float]:
        return super().figures() | {"cost/multiplier": float(self.multiplier[0]), "cost/constrained": self.spent}

    def parts(self) -> dict[str, Any]:
        own = {"costs": self.cost_critic.parts(), "multiplier": self.multiplier, "length": self.length}
        return super().parts() | own
