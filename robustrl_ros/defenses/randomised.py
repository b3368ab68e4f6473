"""Defenses that add noise of their own."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import State
from robustrl_ros.defenses.base import Defense, PolicyDefense, register_defense
from robustrl_ros.defenses.calibration import per_radian


@register_defense("gaussian_noise")
class GaussianNoise(Defense):
    """Add noise with a standard deviation of `sigma` times each signal's scale, which is 1 on Gymnasium."""

    sigma: float = Field(0.01, ge=0, le=1e6)

    def deviation(self, name: str) -> np.ndarray | float:
        return self.sigma * self._targets[name].scale * per_radian(self._targets[name])

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        return x + like(self.deviation(name) * context.random(name).normal(*x.shape[1:]), x)


@register_defense("randomised_smoothing")
class RandomisedSmoothing(PolicyDefense, GaussianNoise):
    """Act by the vote, or the median, of the policy's answers to `samples` noisy copies, and certify a radius.

    Let p be the chance that one copy's answer is the chosen discrete action, or is no more than `tolerance` beyond
    the chosen continuous one, on the side and for the element where that chance is least. No change to this step's
    observation of L2 norm below sigma · Φ⁻¹(p) can take it under a half, so none can move the smoothed action
    further. `radius` is that, at a lower bound on p that holds with probability `confidence`.
    """

    reports = ("radius", "certified")

    sigma: float = Field(0.05, gt=0, le=1e6)
    tolerance: float = Field(0.2, gt=0, le=1e6)  # of a continuous action's scale
    confidence: float = Field(0.95, gt=0.5, lt=1)

    _radii: np.ndarray  # by the number of copies that agree

    def prepare(self, setup: Setup) -> None:
        from scipy.special import betaincinv, ndtri

        super().prepare(setup)
        # The action is chosen from the copies that certify it, so the bound must hold for every choice at once:
        # each value of a discrete element, and on both sides, each order statistic of a continuous one.
        claims = 0.0
        for signal in setup.interface.driven.values():
            if signal.continuous:
                claims += 2 * self.samples * signal.size
            else:
                claims += float((np.asarray(signal.high) - np.asarray(signal.low) + 1).sum())
        agreeing = np.arange(1, self.samples + 1)
        least = betaincinv(agreeing, self.samples - agreeing + 1, (1 - self.confidence) / claims)
        self._radii = np.append(0.0, self.sigma * np.maximum(ndtri(least), 0))

    def copies(self, frame: Frame, context: Context) -> Signals:
        copies = {}
        for name, signal in self._targets.items():
            x = frame.signals[name]
            noisy = x[:, None] + self.deviation(name) * context.random(name).normal(self.samples, *x.shape[1:])
            copies[name] = (rotations.normalised(noisy) if signal.kind == "orientation" else noisy).astype(x.dtype)
        return copies

    def combine(self, actions: Signals, context: Context) -> Signals:
        chosen, agreeing = {}, np.full(len(context.now), self.samples)
        for name, answers in actions.items():
            signal = context.interface.actions[name]
            if signal.continuous:
                chosen[name] = np.median(answers, axis=1)
                beyond = (answers - chosen[name][:, None]) / (self.tolerance * np.maximum(signal.scale, 1e-12))
                counts = np.minimum((beyond <= 1).sum(axis=1), (beyond >= -1).sum(axis=1))
            else:
                values = np.unique(answers)
                votes = (answers[..., None] == values).sum(axis=1)
                chosen[name], counts = values[votes.argmax(axis=-1)], votes.max(axis=-1)
            if signal.disturbable:
                agreeing = np.minimum(agreeing, counts.reshape(len(counts), -1).min(axis=1))
        context.record("radius", self._radii[agreeing])
        context.record("certified", self._radii[agreeing] > 0)
        return chosen
