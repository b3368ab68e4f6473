"""Attacks that choose a direction for the action over time, and spend the budget on moving it that way.

Moving each action as far as it will go is a poor way to topple a walker: the direction in which a network is most
sensitive is seldom the one in which its body is.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from robustrl_ros.attacks.base import Attack, register_attack
from robustrl_ros.attacks.budget import Ball
from robustrl_ros.attacks.first_order import MAX_STEPS, ascend
from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.stage import Context


def _unit(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)


def steer_toward(victim: Victim, ball: Ball, direction: np.ndarray, steps: int) -> np.ndarray:
    """The perturbation that moves `Victim.actions` furthest in `direction`."""
    return ascend(victim, ball, ball.zeros(), direction, np.ones(steps), "last")


def steer_to_choice(victim: Victim, ball: Ball, target: np.ndarray, steps: int) -> np.ndarray:
    """A perturbation under which the policy makes the one-hot choice `target`, or else the last that was tried.

    Each step raises the target's score over that of the choice which is winning. An episode stops once it has its
    target, since the two are then the same and the gradient is zero. The steps shrink, because a choice may win only in
    a narrow band between two others.
    """
    delta = ball.zeros()
    for step in range(steps):
        if not (lacking := target - victim.actions(delta)).any():
            break
        delta = ball.project(delta + 2 / (2 + step) * ball.along(victim.gradient(delta, lacking)[1]))
    return delta


class Steering(Attack):
    """A subclass writes `direction`, in the columns of `Victim.actions`."""

    needs_gradient = True

    steps: int = Field(2, ge=1, le=MAX_STEPS)

    def direction(self, victim: Victim, context: Context) -> np.ndarray:
        raise NotImplementedError

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        return steer_toward(victim, ball, self.direction(victim, context), self.steps)


@register_attack("steer")
class Steer(Steering):
    """Push the action the same way at every step: `toward`, or a random way for each episode."""

    toward: Annotated[list[float], one_or_many] | None = None

    def check(self, knowledge: Knowledge) -> None:
        if self.toward is not None and len(self.toward) != knowledge.outputs:
            what = "choices" if knowledge.discrete else "elements of the action"
            raise InputError(f"expected one for each of {knowledge.outputs} {what}, not {len(self.toward)}", "toward")

    def direction(self, victim: Victim, context: Context) -> np.ndarray:
        if "toward" not in context.state:
            drawn = context.random().normal(victim.knowledge.outputs)
            context.state["toward"] = drawn if self.toward is None else np.tile(self.toward, (len(drawn), 1))
        toward: np.ndarray = context.state["toward"]
        return toward


@register_attack("damp")
class Damp(Steering):
    """Pull the action towards its recent mean, which weakens every stride and every correction."""

    memory: int = Field(20, ge=2, le=100_000)  # the mean's time constant, in control steps

    def direction(self, victim: Victim, context: Context) -> np.ndarray:
        clean = victim.clean_actions
        mean = context.state.get("mean", 0.0 if victim.knowledge.discrete else clean)
        context.state["mean"] = mean = mean + (clean - mean) / self.memory
        return np.asarray(mean - clean)


@register_attack("drift")
class Drift(Steering):
    """Keep pushing the action the way that it has been giving, so that the errors add up."""

    memory: int = Field(20, ge=1, le=100_000)  # in control steps

    def direction(self, victim: Victim, context: Context) -> np.ndarray:
        if "way" not in context.state:
            context.state["way"] = context.random().normal(victim.knowledge.outputs)
        return _unit(context.state["way"])

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        delta = super().perturb(victim, ball, context)
        way, gave = self.direction(victim, context), _unit(victim.actions(delta) - victim.clean_actions)
        context.state["way"] = way + (gave - way) / self.memory
        return delta
