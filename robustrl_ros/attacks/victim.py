"""What an attack can ask of its victim at one step. It asks in NumPy, and torch loads only for a gradient."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.attacks.budget import Budget
from robustrl_ros.attacks.replica import Replica
from robustrl_ros.attacks.shortcut import Shortcut
from robustrl_ros.core.arrays import Array, like
from robustrl_ros.core.errors import blaming
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import require
from robustrl_ros.core.stage import Context, Slot
from robustrl_ros.core.state import mapped
from robustrl_ros.core.units import SECOND
from robustrl_ros.policies.base import Policy, PolicySource, named_actions
from robustrl_ros.policies.gradients import missing_gradient
from robustrl_ros.policies.ports import choices
from robustrl_ros.shifts.base import NotApplicable

if TYPE_CHECKING:
    from robustrl_ros.attacks.whitebox import WhiteBox

LOSSES = ("auto", "distance", "margin", "cross_entropy", "kl", "critic", "oppose", "paper")

Loss = str | np.ndarray
"""One of `LOSSES`, or a direction (batch, outputs) in which to move `Victim.actions`."""


class Knowledge:
    """What the attacker has for a whole run: its own copy of the policy, and the defenses if it is adaptive."""

    def __init__(
        self, source: PolicySource | None, interface: Interface, channel: str, defenses: Sequence[Slot], samples: int
    ) -> None:
        self._source, self.interface, self.channel = source, interface, channel
        self.defenses, self.samples = list(defenses), samples
        driven = interface.driven.values()
        self.discrete = all(signal.kind == "discrete" for signal in driven)
        self.choices = [count for signal in driven if signal.kind == "discrete" for count in choices(signal)]
        self.outputs = sum(self.choices) + sum(signal.size for signal in driven if signal.kind != "discrete")

    @property
    def source(self) -> PolicySource:
        if self._source is None:
            raise NotApplicable("this attack needs the policy: give one, or use `attack: random`", "attack")
        return self._source

    @functools.cached_property
    def policy(self) -> Policy:
        return self.source.load(self.interface)

    @functools.cached_property
    def methods(self) -> frozenset[str]:
        return self.source.methods()

    @functools.cached_property
    def _obstacle(self) -> str:
        require("torch", "rl", "a gradient attack")
        if self.choices and not self.discrete:
            return "its actions are partly discrete and partly continuous"
        return missing_gradient(self.source) if self.channel == "observation" else ""

    def check_gradient(self) -> None:
        if self._obstacle:
            raise NotApplicable(
                f"there is no gradient through {self.source.name}: {self._obstacle}. `attack: blackbox` needs none",
                "attack",
            )

    def loss(self, name: str) -> str:
        """The loss that `name` means for this policy. Raises `NotApplicable` if it does not suit it."""
        if self.channel == "action":
            suited = ["critic", "oppose"] if self._source and "action_value" in self.methods else ["oppose"]
        else:
            suited = ["margin", "cross_entropy", "kl", "paper"] if self.discrete else ["distance", "kl"]
            suited += ["paper"] if "gaussian" in self.methods and not self.discrete else []
            suited += ["critic"] if self.methods & {"value", "action_value"} else []
        if name not in ("auto", *suited):
            why = "it has no critic that judges this" if name == "critic" else "of the kind of its actions or outputs"
            raise NotApplicable(
                f"the loss {name} does not suit {self.source.name} on the {self.channel}, because {why}; "
                f"choose from {', '.join(suited)}",
                "attack",
            )
        return suited[0] if name == "auto" else name

    def by_name(self, answer: Signals | Array) -> list[Array]:
        """A policy's answer, in the order of the plant's actions."""
        first = next(iter(answer.values())) if isinstance(answer, Mapping) else answer
        named = named_actions(answer, self.interface, len(first) if hasattr(first, "__len__") else 1)
        tensors = hasattr(first, "requires_grad")  # a hand that was left out is filled in as an array
        parts = (named[name] for name in self.interface.driven)
        return [like(x, first) if tensors and isinstance(x, np.ndarray) else x for x in parts]

    @functools.cached_property
    def limits(self) -> np.ndarray:
        """The low, high, center and scale of each element of the continuous actions: (4, elements)."""
        rows = [
            [np.broadcast_to(x, s.shape).ravel() for x in (*bounds, s.center, np.where(s.scale, s.scale, 1))]
            for s in self.interface.driven.values()
            for bounds in [(-np.inf, np.inf) if s.low is None else (s.low, s.high)]
        ]
        return np.concatenate(rows, axis=1, dtype=float) if not self.choices else np.zeros((4, 0))

    def comparable(self, answer: Signals | Array, rows: int) -> np.ndarray:
        parts = []
        for x, signal in zip(self.by_name(answer), self.interface.driven.values(), strict=True):
            x = np.asarray(x, dtype=float).reshape(rows, *signal.shape)
            if signal.kind == "discrete":
                picks = (x - signal.low).reshape(rows, -1).T
                parts += [pick[:, None] == np.arange(count) for pick, count in zip(picks, choices(signal), strict=True)]
            else:
                x = x if signal.low is None else np.clip(x, signal.low, signal.high)
                parts.append(((x - signal.center) / np.where(signal.scale, signal.scale, 1)).reshape(rows, -1))
        return np.concatenate(parts, axis=1, dtype=float)


class Victim:
    """The policy as it is at this step, behind its defenses if the attacker is adaptive. Asking changes nothing."""

    def __init__(self, knowledge: Knowledge, budget: Budget, frame: Frame, context: Context) -> None:
        self.knowledge, self.budget, self._frame, self._context = knowledge, budget, frame, context
        self.published = context.victim
        self.signals = frame.signals
        self.time = context.now / SECOND

    @functools.cached_property
    def replica(self) -> Replica:
        knowledge, states = self.knowledge, self.published.get("defenses", {})
        return Replica(knowledge.defenses, states, self._frame, self._context, knowledge.samples)

    @functools.cached_property
    def _whitebox(self) -> WhiteBox:
        self.knowledge.check_gradient()
        from robustrl_ros.attacks.whitebox import WhiteBox

        return WhiteBox(self)

    @functools.cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut(self)

    def _differentiator(self, loss: Loss) -> Shortcut | WhiteBox:
        return self._shortcut if Shortcut.suits(self, loss) else self._whitebox

    def gradient(self, delta: np.ndarray, loss: Loss = "auto") -> tuple[np.ndarray, np.ndarray]:
        """The loss under the perturbation `delta`, (batch,), and its gradient, (batch, width). Attacks raise it."""
        return self._differentiator(loss).evaluate(delta, loss, True)

    def loss(self, delta: np.ndarray, loss: Loss = "auto") -> np.ndarray:
        return self._differentiator(loss).evaluate(delta, loss, False)[0]

    @functools.cached_property
    def clean_actions(self) -> np.ndarray:
        """What the policy would do if it were given the true frame, as it is."""
        return self._answer(mapped(self.signals, np.copy), np.copy)

    def actions(self, delta: np.ndarray) -> np.ndarray:
        """A query: what the policy does under `delta`, which is (batch, width) or (candidates, batch, width).

        A continuous action comes less its center and over its scale, and a discrete one as one-hot columns.
        Behind a random defense it is the mean over the samples.
        """
        replica, batch = self.replica, len(self.time)
        count = delta.size // (batch * self.budget.width)
        deltas = np.repeat(delta.reshape(count, 1, batch, -1), replica.samples, axis=1).reshape(-1, self.budget.width)
        signals = {name: replica.rows(x, count) for name, x in self.signals.items()}
        signals |= {p.target.name: p.displaced(signals[p.target.name], deltas) for p in self.budget.parts}
        answers = self._answer(replica.defended(signals, count), lambda x: replica.rows(x, count))
        return answers.reshape(count, replica.samples, batch, -1).mean(axis=1).reshape(*delta.shape[:-1], -1)

    def _answer(self, signals: Signals, rows: Any) -> np.ndarray:
        knowledge, time = self.knowledge, rows(self.time)
        if knowledge.channel == "action":
            return knowledge.comparable(signals, len(time))
        with blaming(f"the policy {knowledge.source.name}"):
            answer = knowledge.policy.act({**signals, "time": time}, mapped(self.published.get("policy", {}), rows))
            return knowledge.comparable(answer, len(time))
