"""A value network of our own, for what Stable-Baselines3's cannot read or predict: true states, and costs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd

from robustrl_ros.training.perceptron import Perceptron

HIDDEN, BATCH, EPOCHS, RATE = (128, 128), 256, 4, 1e-3
LEAST_SPREAD = 0.01


class Critic:
    def __init__(self, inputs: int) -> None:
        self.network, self.moments = Perceptron([inputs, *HIDDEN, 1]), RunningMeanStd(shape=(inputs,))
        self.network.layers[-1].weight.data.zero_()
        self.optimiser = torch.optim.Adam(self.network.parameters(), RATE, fused=True)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            values: np.ndarray = self.network(torch.from_numpy(x))[:, 0].numpy()
        return values

    def fit(self, inputs: np.ndarray, targets: np.ndarray, penalty: Callable[[Any], Any] = lambda x: 0.0) -> None:
        self.moments.update(inputs.astype(float))
        self.network.standardise_by(self.moments.mean, np.maximum(np.sqrt(self.moments.var), LEAST_SPREAD))
        x, y = torch.from_numpy(inputs), torch.from_numpy(targets).float()
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(x)).tensor_split(max(len(x) // BATCH, 1)):
                loss = (self.network(x[rows])[:, 0] - y[rows]).square().mean() + penalty(x[rows])
                self.optimiser.zero_grad()
                loss.backward()
                self.optimiser.step()

    def parts(self) -> dict[str, Any]:
        return {"network": self.network, "moments": self.moments, "optimiser": self.optimiser}


class RewardScale:
    """Brings values to the order of 1, whatever the reward's unit."""

    def __init__(self, gamma: float) -> None:
        self.moments, self.horizon = RunningMeanStd(), 1 / max(1 - gamma, 1e-3)

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        self.moments.update(rewards)
        return rewards / max(float(np.sqrt(self.moments.var + self.moments.mean**2)) * self.horizon / 3, 1e-8)
