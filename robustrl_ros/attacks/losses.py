"""What a gradient attack raises. Each loss takes the frame that the policy is given, and has a value for each row.

The reference is the policy's answer to the true frame, with no defense. It is held while the attack iterates, so an
attack never talks itself back to the clean action, and one that is behind a filter adds to its earlier work.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.core.errors import RunError, blaming
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State, mapped

Function = Callable[[Signals], torch.Tensor]


class DifferentiablePolicy:
    """The policy's differentiable methods, each called from the victim's state."""

    def __init__(self, knowledge: Knowledge, state: State, time: torch.Tensor, clean: Signals, seen: Signals) -> None:
        self.knowledge, self._state, self._time, self.clean = knowledge, state, time, clean
        self.true_observation = seen if knowledge.channel == "action" else clean

    def call(self, method: str, signals: Signals, *more: Any) -> Any:
        function = getattr(self.knowledge.policy, method)
        with blaming(f"`{method}` of the policy {self.knowledge.source.name}"):
            return function({**signals, "time": self._time}, mapped(self._state, lambda x: x), *more)

    def output(self, signals: Signals) -> torch.Tensor:
        """The flat action before its clip, or the scores."""
        knowledge = self.knowledge
        parts = knowledge.ordered_actions(signals if knowledge.channel == "action" else self.call("forward", signals))
        rows = len(self._time)
        if not all(map(torch.is_tensor, parts)) or sum(x.numel() for x in parts) != rows * knowledge.outputs:
            given = ", ".join(f"{type(x).__name__} {tuple(np.shape(x))}" for x in parts)
            raise RunError(f"`forward` of {knowledge.source.name} gave {given}, not a tensor {rows, knowledge.outputs}")
        parts = [x if x.ndim == 2 else x.reshape(rows, -1) for x in parts]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    @functools.cached_property
    def reference(self) -> torch.Tensor:
        with torch.no_grad():
            return self.output(self.clean)

    @functools.cached_property
    def limits(self) -> list[torch.Tensor]:
        low, high, center, scale = self.knowledge.limits
        return [torch.tensor(x) for x in (low, high, center, 1 / scale)]

    def clipped(self, output: torch.Tensor) -> torch.Tensor:
        return output.double().clamp(*self.limits[:2])

    def scaled(self, output: torch.Tensor) -> torch.Tensor:
        """As `Victim.actions` gives a continuous action."""
        return (self.clipped(output) - self.limits[2]) * self.limits[3]

    def each(self, function: Callable[..., torch.Tensor], *scores: torch.Tensor) -> torch.Tensor:
        """`function` of the scores of each element of a discrete action, side by side."""
        if len(self.knowledge.choices) == 1:
            return function(*scores)
        groups = zip(*(x.split(self.knowledge.choices, dim=1) for x in scores), strict=True)
        return torch.cat([function(*group) for group in groups], dim=1)

    def log_probabilities(self, scores: torch.Tensor) -> torch.Tensor:
        return self.each(lambda x: x.log_softmax(dim=1), scores)

    def best(self, scores: torch.Tensor) -> torch.Tensor:
        """The choices that win, one-hot."""
        return self.each(lambda x: torch.zeros_like(x).scatter_(1, x.argmax(dim=1, keepdim=True), 1), scores)

    def toward(self, direction: torch.Tensor) -> Function:
        view = self.log_probabilities if self.knowledge.discrete else self.scaled
        return lambda signals: (view(self.output(signals)) * direction).sum(dim=1)


def _distance(model: DifferentiablePolicy) -> Function:
    low, high, _, per_scale = (x.to(model.reference.dtype) for x in model.limits)
    clean, weights = model.reference.clamp(low, high), per_scale * per_scale
    return lambda signals: (model.output(signals).clamp(low, high) - clean).square() @ weights


def _margin(model: DifferentiablePolicy) -> Function:
    """By how much the best other choice beats the clean one. Unlike a cross-entropy, it never saturates."""
    chosen = model.best(model.reference)
    barred = chosen * -1e9

    def loss(signals: Signals) -> torch.Tensor:
        scores = model.output(signals)
        return (scores * (model.best(scores.detach() + barred) - chosen)).sum(dim=1)

    return loss


def _cross_entropy(model: DifferentiablePolicy) -> Function:
    return model.toward(-model.best(model.reference))


def _kl(model: DifferentiablePolicy) -> Function:
    """KL(clean ‖ attacked). For a policy that gives only its mean, it is the distance."""
    if model.knowledge.discrete:
        clean = model.log_probabilities(model.reference.double())
        return lambda s: (clean.exp() * (clean - model.log_probabilities(model.output(s).double()))).sum(dim=1)
    if "gaussian" not in model.knowledge.methods:
        return _distance(model)
    with torch.no_grad():
        clean_mean, clean_log = model.call("gaussian", model.clean)

    def loss(signals: Signals) -> torch.Tensor:
        mean, log = model.call("gaussian", signals)
        ratio = ((2 * clean_log).exp() + (mean - clean_mean).square()) * (-2 * log).exp()
        return (log - clean_log + (ratio - 1) / 2).sum(dim=1)

    return loss


def _critic(model: DifferentiablePolicy) -> Function:
    """Less the Q of the attacked action in the true state, or, where there is only V, less the V of what is seen."""
    if "action_value" not in model.knowledge.methods:
        return lambda signals: -model.call("value", signals)

    def loss(signals: Signals) -> torch.Tensor:
        output = model.output(signals)
        actions = model.log_probabilities(output).exp() if model.knowledge.discrete else model.clipped(output)
        return -model.call("action_value", model.true_observation, actions)

    return loss


def _oppose(model: DifferentiablePolicy) -> Function:
    """Against what the policy asks for, where no critic can say what is worst."""
    return model.toward(-model.scaled(model.reference))


def _paper(model: DifferentiablePolicy) -> Function:
    """RoAd-RL's: less the best Q, less the log of the largest probability, or the log of the deviation."""
    if not model.knowledge.discrete:
        # PPO's deviation does not depend on the observation. Adding nothing keeps its gradient, which is zero.
        return lambda s: (lambda mean, log: (log + 0 * mean).mean(dim=1))(*model.call("gaussian", s))
    view = (lambda x: x) if "action_value" in model.knowledge.methods else model.log_probabilities
    return lambda s: -model.each(lambda x: x.max(dim=1, keepdim=True).values, view(model.output(s))).sum(dim=1)


LOSSES = {
    "distance": _distance, "margin": _margin, "cross_entropy": _cross_entropy, "kl": _kl, "critic": _critic,
    "oppose": _oppose, "paper": _paper,
}  # fmt: skip
