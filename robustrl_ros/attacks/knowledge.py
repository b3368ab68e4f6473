"""What an attacker knows of its victim for a whole run."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from robustrl_ros.attacks.budget import Floats
from robustrl_ros.core.arrays import Array, like
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import require
from robustrl_ros.core.stage import Slot
from robustrl_ros.policies.base import Policy, PolicySource, named_actions
from robustrl_ros.policies.gym_spaces import choices
from robustrl_ros.shifts.base import NotApplicable

LossName = Literal["auto", "distance", "margin", "cross_entropy", "kl", "critic", "oppose", "paper"]
Loss = LossName | Floats
"""A loss by name, or a direction (batch, outputs) in which to move `Victim.actions`."""


class Knowledge:
    """The attacker's own copy of the policy, and the defenses if it is adaptive.

    :ivar channel: What is attacked: `observation` or `action`.
    :ivar discrete: Whether every action is a choice.
    :ivar outputs: The number of columns of `Victim.actions`.
    :ivar methods: Which of `forward`, `gaussian`, `value` and `action_value` the policy has.
    """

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
    def _why_no_gradient(self) -> str:
        require("torch", "rl", "a gradient attack")
        if self.choices and not self.discrete:
            return "its actions are partly discrete and partly continuous"
        return self.source.why_no_gradient() if self.channel == "observation" and "forward" not in self.methods else ""

    def check_gradient(self) -> None:
        if reason := self._why_no_gradient:
            raise NotApplicable(
                f"there is no gradient through {self.source.name}: {reason}. `attack: blackbox` needs none",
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

    def ordered_actions(self, answer: Signals | Array) -> list[Array]:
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

    def scaled_actions(self, answer: Signals | Array, rows: int) -> np.ndarray:
        """A policy's answer in the columns of `Victim.actions`."""
        parts = []
        for x, signal in zip(self.ordered_actions(answer), self.interface.driven.values(), strict=True):
            x = np.asarray(x, dtype=float).reshape(rows, *signal.shape)
            if signal.kind == "discrete":
                picks = (x - signal.low).reshape(rows, -1).T
                parts += [pick[:, None] == np.arange(count) for pick, count in zip(picks, choices(signal), strict=True)]
            else:
                x = x if signal.low is None else np.clip(x, signal.low, signal.high)
                parts.append(((x - signal.center) / np.where(signal.scale, signal.scale, 1)).reshape(rows, -1))
        return np.concatenate(parts, axis=1, dtype=float)
