"""A flow world model (RobustRLlib's, after Ding et al., 2024): flow matching learns the steps that follow a state and
an action, given their return. IQL's critics also fit the n-step returns of real and of generated steps.

PLR-PVL (after Berdica et al., 2024) has several flows, and takes for each row the steps with the most positive value
loss: those in which the critic has most to learn.

Departures: the network is a residual MLP, not a U-Net, and makes standardised offsets from the first state. It also
makes the episode's end, after which nothing is bootstrapped; RobustRLlib pads with zeros there, and bootstraps.
"""

from __future__ import annotations

import torch
from pydantic import Field, model_validator
from torch import Tensor

from robustrl_ros.core.errors import InputError
from robustrl_ros.training.offline.denoiser import Denoiser
from robustrl_ros.training.offline.methods.base import Figures, Stage
from robustrl_ros.training.offline.methods.iql import Iql
from robustrl_ros.training.offline.transitions import Batch, moments

DROPPED = 0.2  # the share of rows that are fitted without their return, for guidance
GAE_LAMBDA = 0.95
STATISTICS_ROWS = 20_000


class Fwm(Iql):
    """IQL with a flow world model."""

    class Settings(Iql.Settings):
        flows: int = Field(1, ge=1, le=1)
        model_width: int = Field(256, ge=1, le=4096)
        model_depth: int = Field(3, ge=1, le=16)
        model_steps: int = Field(50_000, ge=1)
        window: int = Field(12, ge=1, le=256)  # steps that a flow makes
        horizon: int = Field(5, ge=1)  # of them, that a return sums
        sampling_steps: int = Field(5, ge=1, le=1000)
        guidance: float = Field(2, ge=0)
        every: int = Field(10, ge=1)  # updates between those with n-step returns

        @model_validator(mode="after")
        def _within_the_window(self) -> Fwm.Settings:
            if self.horizon > self.window:
                raise InputError(f"it cannot pass the `window`, {self.window}", "horizon")
            return self

    def build(self) -> None:
        super().build()
        options, data = self.options, self.data
        self._starts, self._discounts = data.window_starts(options.window), self.gamma ** torch.arange(options.window)
        if not len(self._starts):
            raise InputError(f"no episode of the dataset is as long as this, {options.window}", "options", "window")
        some = data.windows(self._starts[:: len(self._starts) // STATISTICS_ROWS + 1], options.window)
        self._mean, self._spread = moments(self._packed(some))
        self._mean[:, -1], self._spread[:, -1] = 0, 0.25  # a rare flag over its own spread would be huge
        self._return_mean, self._return_spread = moments(some.reward @ self._discounts)
        width = self._mean.numel()
        inputs = width + data.states + data.actions + 2
        self.model = Denoiser(inputs, width, options.model_width, options.model_depth, options.flows)

    @staticmethod
    def _packed(steps: Batch) -> Tensor:
        rest = torch.stack([steps.reward, 1 - steps.continues], dim=2)
        return torch.cat([steps.next_state - steps.state[:, :1], rest], dim=2)

    def windows(self, count: int) -> Batch:
        return self.data.windows(self._starts[torch.randint(len(self._starts), (count,))], self.options.window)

    def _condition(self, steps: Batch, told: Tensor) -> Tensor:
        """`told` is 1 for the rows that are given their return."""
        earned = (steps.reward @ self._discounts - self._return_mean) / self._return_spread
        return torch.column_stack([steps.state[:, 0], steps.action[:, 0], told * earned, told])

    def _velocity(self, x: Tensor, time: Tensor, condition: Tensor) -> Tensor:
        """The network guesses the path's end, since a narrow one could not carry all of the noise through."""
        end = self.model(torch.cat([x, condition], dim=2), time)
        return (end - x) / (1 - time).clamp(min=0.05)

    def stages(self) -> list[Stage]:
        return [Stage("fitting the flow", self.options.model_steps, self.fit_model), *super().stages()]

    def fit_model(self, step: int) -> Figures:
        shape = (self.options.flows, self.batch_size)
        steps = self.windows(shape[0] * shape[1])
        clean = ((self._packed(steps) - self._mean) / self._spread).view(*shape, -1)
        condition = self._condition(steps, (torch.rand(len(steps.reward)) > DROPPED).float()).view(*shape, -1)
        noise, time = torch.randn_like(clean), torch.rand(*shape, 1)
        end = self.model(torch.cat([torch.lerp(noise, clean, time), condition], dim=2), time)
        return {"model": self.model.fit((end - clean).square().mean(), step / self.options.model_steps)}

    def generate(self, real: Batch) -> Batch:
        """Each flow's steps from the same start and with the same return: (flows, rows, window, ...)."""
        options, rows = self.options, len(real.reward)
        both = torch.cat([self._condition(real, torch.full((rows,), told)) for told in (0.0, 1.0)])
        both = both.expand(options.flows, -1, -1)

        def guided(x: Tensor, time: float) -> Tensor:
            velocities = self._velocity(x.repeat(1, 2, 1), torch.full((options.flows, 2 * rows, 1), time), both)
            return torch.lerp(*velocities.chunk(2, dim=1), options.guidance)

        x, size = torch.randn(options.flows, rows, self._mean.numel()), 1 / options.sampling_steps
        for index in range(options.sampling_steps):  # by the midpoint rule
            x = x + size * guided(x + size / 2 * guided(x, index * size), (index + 0.5) * size)
        x = self._mean + self._spread * x.unflatten(2, self._mean.shape)
        first, continues = (
            real.state[:, :1].expand(options.flows, -1, -1, -1),
            (x[..., -1] < 0.5).float().cumprod(dim=2),
        )
        following, paid = (
            first + x[..., :-2],
            torch.cat([torch.ones_like(continues[..., :1]), continues[..., :-1]], dim=2),
        )
        reward = x[..., -2].clamp(*self.data.rewards) * paid
        return Batch(torch.cat([first, following[:, :, :-1]], dim=2), real.action, reward, following, continues)

    def choose(self, generated: Batch) -> Tensor:
        """The flow whose steps each row takes."""
        return torch.zeros(generated.reward.shape[1], dtype=torch.long)

    def n_step_return(self, reward: Tensor, following: Tensor, continues: Tensor) -> Tensor:
        n = self.options.horizon
        return reward[:, :n] @ self._discounts[:n] + self.gamma**n * continues[:, n - 1] * self.value(
            following[:, n - 1]
        )

    def critic_loss(self, batch: Batch, step: int) -> Tensor:
        loss = super().critic_loss(batch, step)
        if step % self.options.every:
            return loss
        with torch.no_grad():
            made = self.generate(real := self.windows(self.batch_size))
            chosen = self.choose(made), torch.arange(self.batch_size)
            returns = [
                self.n_step_return(real.reward, real.next_state, real.continues),
                self.n_step_return(made.reward[chosen], made.next_state[chosen], made.continues[chosen]),
            ]
        values = self.critics(real.state[:, 0], real.action[:, 0])
        return loss + (values - torch.stack(returns)[:, None]).square().mean()


class PlrPvl(Fwm):
    """FWM with several flows, among which it chooses."""

    class Settings(Fwm.Settings):
        flows: int = Field(3, ge=2, le=16)

    def choose(self, generated: Batch) -> Tensor:
        states = torch.cat([generated.state[:, :, :1], generated.next_state], dim=2)
        values = self.value(states.flatten(0, 2)).view(states.shape[:3])
        values[..., 1:] *= generated.continues
        errors = generated.reward + self.gamma * values[..., 1:] - values[..., :-1]
        for index in reversed(range(self.options.window - 1)):
            errors[..., index] += self.gamma * GAE_LAMBDA * errors[..., index + 1]
        return errors.relu().mean(dim=2).argmax(dim=0)
