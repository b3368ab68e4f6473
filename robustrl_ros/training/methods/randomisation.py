"""Domain randomisation (Tobin et al., 2017; Peng et al., 2018): each episode draws its own severities.

A shift with one severity becomes the range from neutral to it. Departure: unlike Peng et al.'s, the policy has no
memory but a card's histories.
"""

from __future__ import annotations

from robustrl_ros.core.errors import InputError
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.ground import Ground
from robustrl_ros.training.methods.base import METHODS, Method
from robustrl_ros.training.methods.standard import PlainPpo, PlainSac


def _ranged(spec: ShiftSpec, ground: Ground) -> ShiftSpec:
    shift = ground.runner_under([spec]).plan.shifts[0].stage
    if isinstance(spec.severity, list) or isinstance(shift.neutral, str):
        return spec
    ends = [shift.neutral, spec.severity]
    return spec.model_copy(update={"severity": ends if shift.strength.low >= shift.neutral else ends[::-1]})


class Randomised(Method):
    @classmethod
    def shifts(cls, specs: list[ShiftSpec], ground: Ground) -> list[ShiftSpec]:
        if not specs and not ground.weaknesses.shifts:
            raise InputError("there is nothing to randomise; give these, a `level` or a `scenario` with some", "shifts")
        return [_ranged(spec, ground) for spec in specs]


@METHODS.register("dr_ppo")
class RandomisedPpo(Randomised, PlainPpo):
    """PPO under domain randomisation."""


@METHODS.register("dr_sac")
class RandomisedSac(Randomised, PlainSac):
    """SAC under domain randomisation."""
