"""Risk-averse model uncertainty (Queeney and Benosman, 2023): each next state is valued by a distortion risk measure
over transitions that are stretched at random, for reward and cost alike. It needs no simulator but the nominal one.

Departures: the paper's learner is off-policy, MPO with CRPO. Here the risk-averse value takes the next value's place in
PPO-Lagrangian's advantages.
"""

from __future__ import annotations

import numpy as np
import torch
from pydantic import Field
from scipy import special

from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.methods.lagrangian import Lagrangian, Value


def wang_weights(samples: int, eta: float) -> np.ndarray:
    """For outcomes from the worst to the best."""
    return np.diff(special.ndtr(special.ndtri(np.linspace(0, 1, samples + 1)) + eta))


class Ramu(Lagrangian):
    """The Lagrangian, averse to errors in the dynamics."""

    class Settings(Lagrangian.Settings):
        epsilon: float = Field(0.1, gt=0, le=10)  # each element's change is off by up to twice this share
        eta: float = Field(0.75, ge=0, le=10)  # of Wang's transform; 0 is the plain mean
        samples: int = Field(5, ge=2, le=100)

    def following(self, experience: Experience, value: Value, reads: str, harm: int) -> np.ndarray:
        now, then, options = experience[reads], experience[f"next_{reads}"], self.options
        stretches = (2 * options.epsilon * (2 * torch.rand(now.shape).numpy() - 1) for _ in range(options.samples))
        outcomes = np.array([value(then + (then - now) * stretch) for stretch in stretches])
        worst_first = -harm * np.sort(-harm * outcomes, axis=0)
        return np.asarray(wang_weights(options.samples, options.eta) @ worst_first)
