"""An attack chooses a perturbation. The `adversarial` shift holds it to the budget and delivers it."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from robustrl_ros.attacks.budget import Ball
from robustrl_ros.attacks.victim import Knowledge, Victim
from robustrl_ros.core.options import Options
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.stage import Context


class Attack(Options):
    """A subclass writes `perturb`. Its fields are options of the shift, and its memory belongs in `context.state`."""

    also_valid = ("attack", "norm", "units", "scales", "signals", "joints", "adaptive", "samples", "paper")
    needs_policy: ClassVar[bool] = True
    needs_gradient: ClassVar[bool] = False  # if so, a policy without one is refused before the run
    channels: ClassVar[tuple[str, ...]] = ("observation", "action")
    paper_settings: ClassVar[dict[str, Any]] = {}  # its defaults under `paper: true`

    def check(self, knowledge: Knowledge) -> None:
        """Raise `NotApplicable` for a policy that this attack does not suit."""

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        """The change, of shape (batch, ball.width). What lies outside `ball` is projected into it."""
        raise NotImplementedError


ATTACKS: Registry[type[Attack]] = Registry("attack")
register_attack = ATTACKS.register
