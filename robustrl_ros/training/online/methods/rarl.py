"""Robust adversarial reinforcement learning (Pinto et al., 2017): an adversary learns to push one body.

Departures: both players use PPO, not TRPO, and both learn from every rollout in place of taking turns, so that the
policy gets as many steps and updates as its base learner.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import measured_in
from robustrl_ros.engine.loop import Loop
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.methods.standard import PlainPpo


class Rarl(PlainPpo):
    """PPO against a learned force."""

    class Settings(PlainPpo.Settings):
        force: Annotated[float, measured_in("N"), Field(gt=0)]  # the most, along each axis
        body: str | None = None  # by default, the one that a push acts on

    def build(self) -> None:
        super().build()
        parameter = self.setup.runner.plant.parameters.get("force")
        if parameter is None:
            raise InputError("this plant has no body to push", "method")
        row, bodies = (parameter.default or (0,))[0], parameter.bodies
        if self.options.body:
            with within("options", "body"):
                row = bodies.index(choose("body", self.options.body, filter(None, bodies)))
        self._where = (np.arange(len(parameter.nominal)) == row)[:, None]
        self.adversary = self.add_adversary(parameter.nominal.shape[1])

    def step(self, loop: Loop, inputs: Inputs, actions: Signals) -> Inputs:
        push = self.adversary.act(inputs["state"])
        loop.step(actions, force=self._where * self.options.force * np.clip(push, -1, 1)[:, None])
        return {"adversary_action": push}
