"""Domain randomisation (Tobin et al., 2017; Peng et al., 2018): each episode draws its own severities.

A shift with one severity becomes the range from neutral to it. Departure: unlike Peng et al.'s, the policy has no
memory but a card's histories.
"""

from __future__ import annotations

from robustrl_ros.core.errors import InputError
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.online.methods.base import Algorithm
from robustrl_ros.training.online.methods.standard import PlainPpo, PlainSac
from robustrl_ros.training.online.training_setup import TrainingSetup


def _ranged(spec: ShiftSpec, setup: TrainingSetup) -> ShiftSpec:
    shift = setup.runner_under([spec]).plan.shifts[0].stage
    if isinstance(spec.severity, list) or isinstance(shift.neutral, str):
        return spec
    ends = [shift.neutral, spec.severity]
    return spec.model_copy(update={"severity": ends if shift.strength.low >= shift.neutral else ends[::-1]})


class Randomised(Algorithm):
    def shifts(self, specs: list[ShiftSpec], setup: TrainingSetup) -> list[ShiftSpec]:
        if not specs and not setup.weaknesses.shifts:
            raise InputError("there is nothing to randomise; give these, a `level` or a `scenario` with some", "shifts")
        return [_ranged(spec, setup) for spec in specs]


class RandomisedPpo(Randomised, PlainPpo):
    """PPO under domain randomisation."""


class RandomisedSac(Randomised, PlainSac):
    """SAC under domain randomisation."""
