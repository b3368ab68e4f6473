"""Fitting a perceptron by least squares."""

from __future__ import annotations

import numpy as np
import torch

from robustrl_ros.training.perceptron import Perceptron

BATCH = 256


class Regression:
    def __init__(
        self, sample: np.ndarray, outputs: int, hidden: list[int], seed: int, start: Perceptron | None = None
    ) -> None:
        """A fresh network standardises by the mean and spread of `sample`."""
        torch.set_num_threads(1)
        self.random = torch.Generator().manual_seed(seed)
        self.network = start or Perceptron([sample.shape[1], *hidden, outputs], self.random)
        if not start:
            self.network.standardise_by(sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.02))
        self.optimiser = torch.optim.Adam(self.network.parameters(), fused=True)

    def fit(self, inputs: np.ndarray, labels: np.ndarray, updates: int, learning_rate: float) -> float:
        """Returns the root mean square error of the last hundred batches."""
        x, y = torch.from_numpy(inputs), torch.from_numpy(labels)
        errors = []
        for update in range(updates):
            self.optimiser.param_groups[0]["lr"] = learning_rate * (1.02 - update / updates)
            rows = torch.randint(len(x), (BATCH,), generator=self.random)
            value = self.network(x[rows])
            self.optimiser.zero_grad()
            torch.nn.functional.smooth_l1_loss(value, y[rows], beta=0.2).backward()
            self.optimiser.step()
            errors.append(float(((value.detach() - y[rows]) ** 2).mean()))
        return float(np.sqrt(np.mean(errors[-100:])))
