"""An attack chooses a perturbation. The `adversarial` shift holds it to the budget and delivers it."""

from __future__ import annotations

from typing import ClassVar

from robustrl_ros.attacks.budget import Ball, Floats
from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.options import Options
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.stage import Context


class Attack(Options):
    """A subclass writes `perturb`. Its fields are options of the shift, and its memory belongs in `context.state`.

    :cvar needs_policy: Whether it asks anything of the victim's policy.
    :cvar needs_gradient: Whether it takes gradients. If so, a policy without one is refused before the run.
    :cvar channels: Those that it can attack, of `observation` and `action`.
    :cvar paper_settings: Its options' defaults under `paper: true`.
    """

    also_valid = ("attack", "norm", "units", "scales", "signals", "joints", "adaptive", "samples", "paper")
    needs_policy: ClassVar[bool] = True
    needs_gradient: ClassVar[bool] = False
    channels: ClassVar[tuple[str, ...]] = ("observation", "action")
    paper_settings: ClassVar[dict[str, object]] = {}

    def check(self, knowledge: Knowledge) -> None:
        """Called before the run. Raise `NotApplicable` for a policy that this attack does not suit.

        :param knowledge: What the attacker knows of the policy, its actions and its defenses.
        """

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> Floats:
        """Choose this control step's perturbation, for a batch of episodes.

        :param victim: The policy as it is at this step, to query or differentiate.
        :param ball: The perturbations that the budget allows.
        :param context: The attack's memory (`state`, batch first), random numbers (`random()`) and `step`.
        :return: The change, (batch, ball.width), in the severity's unit. What lies outside `ball` is projected into
            it, and NaN is taken for no change.
        """
        raise NotImplementedError


ATTACKS: Registry[type[Attack]] = Registry("attack")
register_attack = ATTACKS.register
