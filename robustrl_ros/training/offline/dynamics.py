"""An ensemble of Gaussian models of the change in state and the reward (Chua et al., 2018).

The papers give a model each task's rule of termination. Ours learns it, so that any task will do: a classifier says
whether a step is terminal, and a step whose mean leaves the data's range ends with the worst value.
Each element's likelihood is weighted by its deviation (β-NLL; Seitzer et al., 2022). Otherwise the elements that are
easy to predict take all of the gradient, and a short fit never learns the rest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options
from robustrl_ros.training.mlp import Mlp, Optimiser
from robustrl_ros.training.offline.networks import log_density
from robustrl_ros.training.offline.transitions import Batch, Transitions, moments
from robustrl_ros.training.recipe import Hidden

BATCH, RATE = 256, 1e-3
HELD_OUT = 50  # one row in so many chooses the elites
LEAST_LOG_STD, MOST_LOG_STD = -6.0, 0.5  # in spreads of the data's changes
RANGE_MARGIN = 0.05  # of each element's range
SHARPNESS = 100.0  # over the spreads by which a state must leave that range for the classifier to notice


class EnsembleSettings(Options):
    models: int = Field(7, ge=1, le=64)
    elites: int = Field(5, ge=1)
    model_hidden: Hidden = Field([200, 200, 200, 200])
    model_steps: int = Field(50_000, ge=1)
    horizon: int = Field(5, ge=1, le=1000)

    @model_validator(mode="after")
    def _enough_models(self) -> EnsembleSettings:
        if self.elites > self.models:
            raise InputError(f"there are only {self.models} `models` to choose {self.elites} from", "elites")
        return self


class Prediction(NamedTuple):
    batch: Batch
    drawn: Tensor  # the standardised change and reward, as sampled
    uncertainty: Tensor  # the largest norm of a member's deviation


class Ensemble(nn.Module):
    def __init__(self, data: Transitions, settings: EnsembleSettings, gamma: float) -> None:
        super().__init__()
        self.data, self.settings, self.width = data, settings, data.states + 1
        widths = [data.states + data.actions, *settings.model_hidden, 2 * self.width]
        self.network = Mlp(widths, settings.models, functional.silu)
        self.classifier = Mlp([4 * data.states, 64, 1])
        self.optimiser = Optimiser((self.network.parameters(), RATE), (self.classifier.parameters(), 10 * RATE))
        self.elites = nn.Buffer(torch.arange(settings.elites))
        self.mean, self.spread = moments(data.spaced().outcome)
        low, high = self._range = data.state_range()
        margin = RANGE_MARGIN * (high - low).clamp(min=1)
        self.low, self.high = low - margin, high + margin
        self.worst_value = gamma * min(data.rewards[0], 0) / (1 - gamma)
        is_held = torch.arange(len(data.rows)) % HELD_OUT == 1
        self._fitted, self._held = data.rows[~is_held], data.rows[is_held][:: len(data.rows) // 250_000 + 1]

    def forward(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Each member's mean and log deviation of the standardised outcome."""
        mean, raw = self.network(torch.cat([state, action], dim=-1)).chunk(2, dim=2)
        return mean, LEAST_LOG_STD + functional.softplus(MOST_LOG_STD - functional.softplus(-raw) - LEAST_LOG_STD)

    def goes_on(self, state: Tensor, following: Tensor) -> Tensor:
        """The logit that the episode does. Most end at a bound, which shows in leaving the data's range."""
        beyond = torch.cat([self._range[0] - following, following - self._range[1]], dim=1)
        return self.classifier(torch.cat([state, following, (SHARPNESS * beyond).clamp(0, 3)], dim=1))[:, 0]

    def data_loss(self) -> Tensor:
        batch = self.data.sample(self.settings.models, BATCH, among=self._fitted)
        mean, log_std = self(batch.state, batch.action)
        squared = (((batch.outcome - self.mean) / self.spread - mean) * (-log_std).exp()).square()
        weights = log_std.detach().exp()
        misfit = (weights * (squared / 2 + log_std)).mean() / weights.mean()
        return self.settings.models * misfit

    def fit(self, step: int) -> dict[str, Tensor]:
        """One of `model_steps`. The last chooses the elites."""
        self.optimiser.set_rate(RATE * min(2.1 - 2 * step / self.settings.model_steps, 1))
        self.optimiser.set_rate(10 * RATE * (1 - step / self.settings.model_steps), group=1)
        batch = self.data.sample(BATCH)
        ends = functional.binary_cross_entropy_with_logits(self.goes_on(batch.state, batch.next_state), batch.continues)
        figures = {"model": self.optimiser.minimise(self.data_loss() + ends)}
        if step == self.settings.model_steps - 1:
            with torch.no_grad():
                held = self.data.at(self._held)
                error = self(held.state, held.action)[0] - (held.outcome - self.mean) / self.spread
                self.elites[:] = error.square().mean(dim=(1, 2)).argsort()[: len(self.elites)]
                figures["held_out"] = error[self.elites].square().mean()
        return figures

    @torch.no_grad()
    def predict(self, state: Tensor, action: Tensor) -> Prediction:
        """Each row by an elite of its own."""
        means, log_stds = self(state, action)
        own = self.elites[torch.randint(len(self.elites), (len(state),))], torch.arange(len(state))
        drawn = means[own] + log_stds[own].exp() * torch.randn_like(means[own])
        expected, outcome = (self.mean + self.spread * x for x in (means[own], drawn))
        inside = ((state + expected[:, :-1]).clamp(self.low, self.high) == state + expected[:, :-1]).all(dim=1)
        goes_on = self.goes_on(state, state + expected[:, :-1]) > 0
        reward = outcome[:, -1].clamp(*self.data.rewards) + self.worst_value * (goes_on & ~inside)
        following = (state + outcome[:, :-1]).clamp(self.low, self.high)
        batch = Batch(state, action, reward, following, (goes_on & inside).float())
        return Prediction(batch, drawn, (log_stds.exp() * self.spread).norm(dim=2).amax(dim=0))

    def rollout(self, count: int, policy: Callable[[Tensor], Tensor]) -> Iterator[Prediction]:
        """From states of the data. Each step has the rows that the last one left going."""
        state = self.data.sample(count).state
        for _ in range(self.settings.horizon):
            with torch.no_grad():
                step = self.predict(state, policy(state))
            yield step
            if not len(state := step.batch.next_state[step.batch.continues > 0]):
                return

    def oppose(self, step: Prediction, advantage: Tensor, weight: float) -> Tensor:
        """One update that keeps to the data, but makes outcomes less likely the better they are for the policy."""
        mean, log_std = self(step.batch.state, step.batch.action)
        density = log_density(step.drawn, mean, log_std)[self.elites].logsumexp(dim=0) - math.log(len(self.elites))
        standardised = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-6)
        return self.optimiser.minimise(self.data_loss() + weight * (standardised * density).mean())
