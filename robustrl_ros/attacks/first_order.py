"""Attacks that climb a loss's gradient, one frame at a time."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from pydantic import Field

from robustrl_ros.attacks.base import Attack, register_attack
from robustrl_ros.attacks.budget import Ball
from robustrl_ros.attacks.knowledge import Knowledge, Loss, LossName
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.options import one_of
from robustrl_ros.core.stage import Context

MAX_STEPS = 1000


class GradientAttack(Attack):
    needs_gradient = True

    loss: Annotated[LossName, one_of("loss", *get_args(LossName))] = "auto"

    def check(self, knowledge: Knowledge) -> None:
        knowledge.loss(self.loss)

    def near_clean(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        """Where to take the first gradient. A distance from the clean answer has none at the clean frame itself.

        It rises about equally on both sides. Leaning towards the last perturbation keeps to one side from step to
        step; taking sides at random would make a noise that a body averages away.
        """
        if victim.knowledge.loss(self.loss) not in ("distance", "kl"):
            return ball.zeros()
        nudge = ball.corner(context.random("nudge"))
        return 0.1 * ball.project(context.state["previous"] + 0.1 * nudge if "previous" in context.state else nudge)


def ascend(victim: Victim, ball: Ball, delta: np.ndarray, loss: Loss, sizes: np.ndarray, keep: str) -> np.ndarray:
    """Projected steps of `sizes` times epsilon from `delta`. Each episode keeps its `best` point, or the `last`."""
    best, highest = delta, np.full(len(delta), -np.inf)
    for size in sizes:
        value, gradient = victim.gradient(delta, loss)
        best, highest = np.where((value >= highest)[:, None], delta, best), np.fmax(value, highest)
        before, delta = delta, ball.project(delta + size * ball.along(gradient))
        if (delta == before).all():  # pressed into a corner, where every further step would leave it
            return best if keep == "best" else delta
    if keep == "last" or not len(sizes):
        return delta
    return np.where((victim.loss(delta, loss) >= highest)[:, None], delta, best)


@register_attack("fgsm")
class Fgsm(GradientAttack):
    """One step of the whole budget along the gradient."""

    paper_settings: ClassVar[dict[str, object]] = {"loss": "paper"}

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        gradient = victim.gradient(self.near_clean(victim, ball, context), self.loss)[1]
        delta = context.state["previous"] = ball.along(gradient)
        return delta


@register_attack("pgd")
class Pgd(GradientAttack):
    """Projected gradient ascent. Its first step is FGSM's and it keeps its best point, so it never does less."""

    paper_settings: ClassVar[dict[str, object]] = {"loss": "paper", "start": "random", "keep": "last"}

    steps: int = Field(10, ge=1, le=MAX_STEPS)
    step_size: float | None = Field(None, gt=0, le=100)  # as a share of epsilon
    start: Annotated[str, one_of("start", "fgsm", "random", "clean", "previous")] = "fgsm"
    keep: Annotated[str, one_of("keep", "best", "last")] = "best"

    def sizes(self, count: int) -> np.ndarray:
        if self.step_size or self.keep == "last":
            return np.full(count, self.step_size or 1 / self.steps)
        return 2 * 0.125 ** (np.arange(count) / max(count - 1, 1))  # from crossing the whole ball, down to a quarter

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        count = self.steps
        if self.start == "random":
            delta = ball.inside(context.random())
        elif self.start == "previous" and "previous" in context.state:
            delta = ball.project(context.state["previous"])
        else:
            delta = self.near_clean(victim, ball, context)
            if self.start != "clean":
                delta, count = ball.project(ball.along(victim.gradient(delta, self.loss)[1])), count - 1
        delta = context.state["previous"] = ascend(victim, ball, delta, self.loss, self.sizes(count), self.keep)
        return delta


@register_attack("critic")
class Critic(Pgd):
    """PGD that lowers the policy's own estimate of the return."""

    paper_settings: ClassVar[dict[str, object]] = {}

    loss: Annotated[Literal["critic"], one_of("loss", "critic")] = "critic"


@register_attack("mad")
class Mad(Pgd):
    """Maximal action difference: PGD that moves the action's distribution furthest."""

    channels = ("observation",)
    paper_settings: ClassVar[dict[str, object]] = {}

    loss: Annotated[Literal["kl"], one_of("loss", "kl")] = "kl"


@register_attack("jsma")
class Jsma(GradientAttack):
    """Each step moves only the most salient `features`, of those that have room to move."""

    paper_settings: ClassVar[dict[str, object]] = {"loss": "paper", "fixed_step": 0.01, "skip_spent": False}

    steps: int = Field(10, ge=1, le=MAX_STEPS)
    features: int = Field(2, ge=1)
    step_size: float | None = Field(None, gt=0, le=100)  # as a share of epsilon; 1 by default
    fixed_step: float | None = Field(None, gt=0)  # in the severity's unit, where there is no `step_size`
    skip_spent: bool = True

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        size = self.fixed_step if self.fixed_step and not self.step_size else (self.step_size or 1) * ball.epsilon
        delta, at = ball.zeros(), self.near_clean(victim, ball, context)
        for _ in range(self.steps):
            gradient = victim.gradient(at, self.loss)[1]
            room = np.where(gradient > 0, ball.high - delta, delta - ball.low) > 0
            saliency = np.abs(gradient) * (room | (not self.skip_spent))
            rank = np.argsort(np.argsort(-saliency, axis=1, kind="stable"), axis=1)
            delta = at = ball.project(delta + size * np.sign(gradient) * ((rank < self.features) & (saliency > 0)))
        context.state["previous"] = delta
        return delta
