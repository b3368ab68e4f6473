"""Synthetic experience replay (Lu et al., 2023): a diffusion model (EDM; Karras et al., 2022) learns whole
transitions, and IQL learns from its samples alone.

Departures: the model makes the change in state, not the next state. Sampling is by Heun's method with no added noise.
The defaults are a model and a sample that a processor can manage.
"""

from __future__ import annotations

import itertools
import math

import torch
from pydantic import Field
from torch import Tensor

from robustrl_ros.training.offline.denoiser import Denoiser
from robustrl_ros.training.offline.methods.base import Figures, Stage
from robustrl_ros.training.offline.methods.iql import Iql
from robustrl_ros.training.offline.transitions import Batch, ModelBuffer, moments

LEAST_NOISE, MOST_NOISE = 0.002, 80.0  # of the sampler's levels
LOG_NOISE_MEAN, LOG_NOISE_STD = -1.2, 1.2  # in training
AT_ONCE = 1024  # samples


class SynthEr(Iql):
    """IQL on synthetic data."""

    class Settings(Iql.Settings):
        model_width: int = Field(256, ge=1, le=4096)
        model_depth: int = Field(4, ge=1, le=16)
        model_steps: int = Field(100_000, ge=1)
        model_batch: int = Field(256, ge=1, le=65_536)
        sampling_steps: int = Field(16, ge=2, le=1000)
        samples: int = Field(1_000_000, ge=1, le=10**8)

    def build(self) -> None:
        super().build()
        self._mean, self._spread = moments(self._packed(self.data.spaced()))
        self._mean[-1], self._spread[-1] = 0, 0.25  # a rare flag over its own spread would be huge
        width = len(self._mean)
        self.model = Denoiser(width, width, self.options.model_width, self.options.model_depth)
        self.synthetic = ModelBuffer(self.options.samples, self.data)

    @staticmethod
    def _packed(batch: Batch) -> Tensor:
        return torch.column_stack([batch.state, batch.action, batch.outcome, 1 - batch.continues])

    def stages(self) -> list[Stage]:
        fitting = Stage("fitting the diffusion model", self.options.model_steps, self.fit_model)
        return [fitting, Stage("sampling", math.ceil(self.options.samples / AT_ONCE), self.generate), *super().stages()]

    def denoised(self, x: Tensor, noise: Tensor) -> Tensor:
        """EDM's preconditioning, for data of unit spread."""
        scale = (1 + noise.square()).rsqrt()
        return scale.square() * x + noise * scale * self.model(scale * x, noise.log() / 4)

    def fit_model(self, step: int) -> Figures:
        clean = (self._packed(self.data.sample(self.options.model_batch)) - self._mean) / self._spread
        noise = (LOG_NOISE_MEAN + LOG_NOISE_STD * torch.randn(len(clean), 1)).exp()
        error = self.denoised(clean + noise * torch.randn_like(clean), noise) - clean
        return {"model": self.model.fit(((1 + noise**-2) * error.square()).mean(), step / self.options.model_steps)}

    @torch.no_grad()
    def generate(self, step: int) -> Figures:
        """In the angle whose tangent is the noise, and at unit spread, the network's output is the ODE's slope."""
        least, most = math.atan(LEAST_NOISE), math.atan(MOST_NOISE)
        angles = least + (most - least) * torch.linspace(1, 0, self.options.sampling_steps + 1).square()
        x = torch.randn(AT_ONCE, len(self._mean))
        for now, then in itertools.pairwise(angles[:, None, None].expand(-1, AT_ONCE, 1)):
            slope = self.model(x, now.tan().log() / 4)
            x = x + (now - then) * (slope + self.model(x + (now - then) * slope, then.tan().log() / 4)) / 2
        widths = [self.data.states, self.data.actions, self.data.states, 1, 1]
        state, action, change, reward, terminal = (self._mean + self._spread * x).split(widths, dim=1)
        continues = (terminal[:, 0] < 0.5).float()
        self.synthetic.add(Batch(state, action.clamp(-1, 1), reward[:, 0], state + change, continues))
        return {"terminal_share": 1 - continues.mean()}

    def sample(self, step: int) -> Batch:
        return self.synthetic.sample(self.batch_size)
