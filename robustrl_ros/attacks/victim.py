"""What an attack can ask of its victim at one step. It asks in NumPy, and torch loads only for a gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from robustrl_ros.attacks.budget import Budget, Floats
from robustrl_ros.attacks.closed_form import ClosedFormGradient
from robustrl_ros.attacks.defense_copy import DefenseCopy
from robustrl_ros.attacks.knowledge import Knowledge, Loss
from robustrl_ros.core.errors import blaming
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.stage import Context
from robustrl_ros.core.state import mapped
from robustrl_ros.core.units import SECOND

if TYPE_CHECKING:
    from robustrl_ros.attacks.whitebox import AutogradGradient


class Victim:
    """The policy as it is at this step, behind its defenses if the attacker is adaptive. Asking changes nothing.

    :ivar signals: The true frame by name, read-only. Each array is (batch, ...), in SI units.
    :ivar time: Seconds since each episode began, (batch,).
    :ivar knowledge: What the attacker knows for the whole run.
    """

    def __init__(self, knowledge: Knowledge, budget: Budget, frame: Frame, context: Context) -> None:
        self.knowledge, self.budget, self._frame, self._context = knowledge, budget, frame, context
        self.signals: Mapping[str, np.ndarray] = frame.signals
        self.time: Floats = context.now / SECOND

    @functools.cached_property
    def _defenses(self) -> DefenseCopy:
        return DefenseCopy(self.knowledge.defenses, self._frame, self._context, self.knowledge.samples)

    @functools.cached_property
    def _autograd(self) -> AutogradGradient:
        self.knowledge.check_gradient()
        from robustrl_ros.attacks.whitebox import AutogradGradient

        return AutogradGradient(self.knowledge, self.budget, self._defenses, self.signals)

    @functools.cached_property
    def _closed_form(self) -> ClosedFormGradient:
        return ClosedFormGradient(self.knowledge, self.budget, self.signals)

    def _evaluate(self, delta: Floats, loss: Loss, differentiate: bool) -> tuple[Floats, Floats]:
        method = self._closed_form if ClosedFormGradient.suits(self.knowledge, loss) else self._autograd
        return method.evaluate(delta, loss, differentiate)

    def gradient(self, delta: Floats, loss: Loss = "auto") -> tuple[Floats, Floats]:
        """The loss under a perturbation, and its gradient. An attack tries to raise the loss.

        :param delta: The perturbation, (batch, ball.width), in the severity's unit.
        :param loss: A loss's name, or a direction (batch, outputs) in which to move `actions`. `auto` is `margin` for
            discrete actions and `distance` for continuous ones; on the channel `action`, `critic` or else `oppose`.
        :return: The loss, (batch,), and its change per unit of each element of `delta`, (batch, ball.width).
        """
        return self._evaluate(delta, loss, True)

    def loss(self, delta: Floats, loss: Loss = "auto") -> Floats:
        """The loss under a perturbation, without the cost of its gradient.

        :param delta: The perturbation, (batch, ball.width), in the severity's unit.
        :param loss: A loss's name, or a direction (batch, outputs), as for `gradient`.
        :return: The loss, (batch,).
        """
        return self._evaluate(delta, loss, False)[0]

    @functools.cached_property
    def clean_actions(self) -> Floats:
        """What the policy would do with the true frame and no defense: (batch, outputs), scaled as `actions` are."""
        return self._answer(mapped(self.signals, np.copy), np.copy)

    def actions(self, delta: Floats) -> Floats:
        """Query what the policy does under a perturbation. This needs no gradient.

        :param delta: The perturbation, (batch, ball.width) or (candidates, batch, ball.width), in the severity's unit.
        :return: (batch, outputs) or (candidates, batch, outputs), without a unit. A continuous action is clipped,
            less its center and over its scale. A discrete one is one-hot. Behind a random defense it is the mean over
            the attacker's samples.
        """
        defenses, batch = self._defenses, len(self.time)
        count = delta.size // (batch * self.budget.width)
        deltas = np.repeat(delta.reshape(count, 1, batch, -1), defenses.samples, axis=1).reshape(-1, self.budget.width)
        signals = {name: defenses.rows(x, count) for name, x in self.signals.items()}
        signals |= {p.target.name: p.perturbed(signals[p.target.name], deltas) for p in self.budget.parts}
        answers = self._answer(defenses.defended(signals, count), lambda x: defenses.rows(x, count))
        return answers.reshape(count, defenses.samples, batch, -1).mean(axis=1).reshape(*delta.shape[:-1], -1)

    def _answer(self, signals: Signals, rows: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        knowledge, time = self.knowledge, rows(self.time)
        if knowledge.channel == "action":
            return knowledge.scaled_actions(signals, len(time))
        with blaming(f"the policy {knowledge.source.name}"):
            state = mapped(self._context.victim.get("policy", {}), rows)
            return knowledge.scaled_actions(knowledge.policy.act({**signals, "time": time}, state), len(time))
