"""Alternating training with learned adversaries (Zhang et al., 2021): an adversary learns to bend the observations.

Departures: the policy has no LSTM, and both players learn from every rollout in place of taking turns, so that the
policy gets as many steps and updates as its base learner. On a card, each frame of a history is bent by itself.
"""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.training.experience import Experience, View
from robustrl_ros.training.methods.base import METHODS
from robustrl_ros.training.methods.standard import PlainPpo


@METHODS.register("atla")
class Atla(PlainPpo):
    """PPO against a learned attack on its sensors."""

    class Settings(PlainPpo.Settings):
        epsilon: float = Field(0.075, gt=0)  # L∞, on the policy's normalised input
        ramp: float = Field(0.5, ge=0, le=1)  # the share of training over which it rises from 0

    def build(self) -> None:
        super().build()
        self.adversary = self.opponent(int(self.seat.sensed.sum()))

    @property
    def epsilon(self) -> float:
        rising = self.options.ramp * self.ground.recipe.steps
        return float(self.options.epsilon * (min(self.learner.steps / rising, 1) if rising else 1))

    def show(self, view: View) -> View:
        bend, change = self.adversary.act(view["state"]), np.zeros_like(view["seen"])
        change[:, self.seat.sensed] = self.epsilon * np.clip(bend, -1, 1)
        return view | {"seen": (view["seen"] + change * self.learner.spread).astype(np.float32), "bend": bend}

    def learn(self, experience: Experience) -> None:
        self.learner.learn(experience)
        self.adversary.oppose(experience, "state", "bend")
