"""Robust fitted Q-iteration (Panaganti et al., 2022): BCQ (Fujimoto, Meger and Precup, 2019), whose backup is the
worst over all dynamics within a total variation of `rho` of the data's.

Departures: the dual network goes on from batch to batch, where the paper fits a fresh one to each. The policy picks
among proposals from a fixed set of latents, so that it is deterministic. The result is the last checkpoint.
"""

from __future__ import annotations

import torch
from pydantic import Field
from torch import Tensor, nn

from robustrl_ros.core.options import Options
from robustrl_ros.training.mlp import Mlp, Optimiser, Target
from robustrl_ros.training.offline.methods.base import Algorithm, Figures
from robustrl_ros.training.offline.networks import Critics
from robustrl_ros.training.offline.transitions import Batch
from robustrl_ros.training.onnx_graph import OnnxGraph

LATENT_CLIP, KL_WEIGHT, MIN_WEIGHT = 0.5, 0.5, 0.75
DUAL_HIDDEN, DUAL_RATE = (64, 64), 1e-3


def dual_objective(eta: Tensor, ahead: Tensor, rho: float) -> Tensor:
    """Its mean, at the best η, is the least expected value. The worst state is taken to be worth 0."""
    return (1 - rho) * eta - (eta - ahead).relu()


class Rfqi(Algorithm):
    """RFQI."""

    class Settings(Options):
        rho: float = Field(0.5, ge=0, lt=1)  # 0 is BCQ
        nudge: float = Field(0.1, ge=0, le=2)  # the most by which the actor moves a proposal
        samples: int = Field(10, ge=1, le=100)  # proposals, in a backup
        proposals: int = Field(100, ge=1, le=1000)  # when it acts
        dual_steps: int = Field(2, ge=1, le=10_000)  # for each batch

    def build(self) -> None:
        states, actions, hidden = self.data.states, self.data.actions, self.hidden
        self.latents = nn.Buffer(torch.randn(self.options.proposals, 2 * actions).clamp(-LATENT_CLIP, LATENT_CLIP))
        self.encoder = Mlp([states + actions, *hidden, 4 * actions])
        self.decoder = Mlp([states + 2 * actions, *hidden, actions])
        self.nudger, self.critics = Mlp([states + actions, *hidden, actions]), Critics(states, actions, hidden)
        self.dual = Mlp([states + actions, *DUAL_HIDDEN, 1])
        self.target_nudger, self.target = Target(self.nudger, self.tau), Target(self.critics, self.tau)
        fitted = [x for part in (self.encoder, self.decoder, self.critics) for x in part.parameters()]
        self.optimiser, self.actor_optimiser = (Optimiser((x, self.rate)) for x in (fitted, self.nudger.parameters()))
        self.dual_optimiser = Optimiser((self.dual.parameters(), DUAL_RATE))

    def propose(self, state: Tensor, nudger: nn.Module) -> Tensor:
        with torch.no_grad():
            latent = torch.randn(len(state), self.latents.shape[1]).clamp(-LATENT_CLIP, LATENT_CLIP)
            action = self.decoder(torch.cat([state, latent], dim=1)).tanh()
        return (action + self.options.nudge * nudger(torch.cat([state, action], dim=1)).tanh()).clamp(-1, 1)

    def backup(self, batch: Batch) -> Tensor:
        options, following = self.options, batch.next_state.repeat(self.options.samples, 1)
        least, most = self.target(following, self.propose(following, self.target_nudger)).aminmax(dim=0)
        ahead = batch.continues * torch.lerp(most, least, MIN_WEIGHT).view(options.samples, -1).amax(dim=0)
        if options.rho:
            taken = torch.cat([batch.state, batch.action], dim=1)
            for _ in range(options.dual_steps):
                self.dual_optimiser.minimise(-dual_objective(self.dual(taken)[:, 0], ahead, options.rho).mean())
            largest = max(self.data.rewards[1], 0) / (options.rho * (1 - self.gamma))
            ahead = dual_objective(self.dual(taken)[:, 0].detach().clamp(0, largest), ahead, options.rho)
        return batch.reward + self.gamma * ahead

    def update(self, step: int) -> Figures:
        batch = self.sample(step)
        mean, log_std = self.encoder(torch.cat([batch.state, batch.action], dim=1)).chunk(2, dim=1)
        std = log_std.clamp(-4, 15).exp()
        decoded = self.decoder(torch.cat([batch.state, mean + std * torch.randn_like(std)], dim=1)).tanh()
        divergence = ((mean.square() + std.square() - 1) / 2 - std.log()).mean()
        vae_loss = (decoded - batch.action).square().mean() + KL_WEIGHT * divergence
        critic_loss = (self.critics(batch.state, batch.action) - self.backup(batch)).square().mean()
        self.optimiser.minimise(vae_loss + critic_loss)
        value = self.critics.first(batch.state, self.propose(batch.state, self.nudger)).mean()
        self.actor_optimiser.minimise(-value)
        self.target.follow()
        self.target_nudger.follow()
        return {"vae_loss": vae_loss.detach(), "critic_loss": critic_loss.detach(), "value": value.detach()}

    def export(self, graph: OnnxGraph, state: str) -> str:
        """The best proposal, or the mean of those that tie."""
        count, width = self.latents.shape

        def beside(*parts: str) -> str:
            return graph("Concat", *parts, axis=1)

        padding = torch.cat([torch.zeros(count, self.data.states), self.latents], dim=1)
        padded = graph("MatMul", graph("Unsqueeze", state, [1]), torch.eye(self.data.states, len(padding.T)))
        rows = graph("Reshape", graph("Add", padded, padding), [-1, self.data.states + width])
        states, action = (
            graph("Slice", rows, [0], [self.data.states], [1]),
            graph("Tanh", self.decoder.export(graph, rows)),
        )
        nudge = graph(
            "Mul", graph("Tanh", self.nudger.export(graph, beside(states, action))), float(self.options.nudge)
        )
        action = graph("Clip", graph("Add", action, nudge), -1.0, 1.0)
        values = graph("Reshape", self.critics.network.export(graph, beside(states, action)), [-1, count, 1])
        best = graph("Cast", graph("GreaterOrEqual", values, graph("ReduceMax", values, axes=[1])), to=1)
        chosen = graph("Mul", best, graph("Reshape", action, [-1, count, self.data.actions]))
        return graph("Div", *(graph("ReduceSum", x, [1], keepdims=0) for x in (chosen, best)))
