"""Attacks that need no gradient."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.attacks.base import Attack, register_attack
from robustrl_ros.attacks.budget import Ball
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.stage import Context

_ROUND = 8  # candidates that are asked about at once


@register_attack("random")
class Random(Attack):
    """The control: a random corner of the same ball, new at each step."""

    needs_policy = False

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        return ball.corner(context.random())


@register_attack("blackbox")
class BlackBox(Attack):
    """Random search for the corner that moves the action furthest. It sees actions alone: no scores, no gradient."""

    channels = ("observation",)

    queries: int = Field(64, ge=1, le=10_000)  # at each step, besides the one about the true frame

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        random, rows = context.random(), np.arange(len(ball.epsilon))
        best, furthest = context.state.get("best", ball.zeros()), np.full(len(rows), -np.inf)
        for asked in range(0, self.queries, _ROUND):
            count = min(_ROUND, self.queries - asked)
            fresh = random.normal(count, ball.width).swapaxes(0, 1)
            # Fewer elements change as the search goes on. While nothing has moved the action, all of them do.
            share = np.where(furthest > 0, max(0.4 * (1 - asked / self.queries), 1.5 / ball.width), 1.0)[:, None]
            changed = random.uniform(count, ball.width).swapaxes(0, 1) < share
            opposed = -np.copysign(fresh, best) if ball.norm == "linf" else fresh
            candidates = np.where(changed, np.where(share < 1, opposed, fresh), best)
            if not asked and "best" in context.state:  # the last step's is often still good, and a steady push hurts
                candidates[0] = best
            moved = np.square(victim.actions(ball.project(ball.along(candidates))) - victim.clean_actions).sum(axis=2)
            winner = moved.argmax(axis=0)
            better = moved[winner, rows] > furthest
            best = np.where(better[:, None], candidates[winner, rows], best)
            furthest = np.where(better, moved[winner, rows], furthest)
        context.state["best"] = best
        return ball.along(best)
