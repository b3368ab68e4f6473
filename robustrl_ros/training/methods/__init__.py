"""The methods, each a short file over its base learner. Importing this registers them."""

from robustrl_ros.training.methods import (
    atla,
    atla_sa,
    lagrangian,
    optimal_attack,
    ramu,
    randomisation,
    rarl,
    robust_sarsa,
    spidr,
    standard,
)
from robustrl_ros.training.methods.base import METHODS

__all__ = [
    "METHODS", "atla", "atla_sa", "lagrangian", "optimal_attack", "ramu", "randomisation", "rarl", "robust_sarsa",
    "spidr", "standard",
]  # fmt: skip
