"""The commonest gradients in closed form: an undefended perceptron, under a default loss or a direction.

They are those of `AutogradGradient`, at a fraction of the cost, which is mostly autograd's bookkeeping.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from robustrl_ros.attacks.budget import Budget
from robustrl_ros.attacks.knowledge import Knowledge, Loss
from robustrl_ros.core.frame import Signals


class ClosedFormGradient:
    def __init__(self, knowledge: Knowledge, budget: Budget, signals: Signals) -> None:
        self._knowledge, (self._part,) = knowledge, budget.parts
        self._policy: Any = knowledge.policy
        self._clean = signals["observation"]
        self._reference: np.ndarray | None = None

    @staticmethod
    def suits(knowledge: Knowledge, loss: Loss) -> bool:
        if knowledge.channel != "observation" or knowledge.defenses or len(knowledge.choices) > 1:
            return False
        known = knowledge.loss(loss) in ("distance", "margin") if isinstance(loss, str) else not knowledge.choices
        return known and getattr(knowledge.policy, "is_perceptron", False)

    def evaluate(self, delta: np.ndarray, loss: Loss, differentiate: bool) -> tuple[np.ndarray, np.ndarray]:
        output, pullback = self._policy.linearised(self._part.perturbed(self._clean, delta))
        if self._reference is None and isinstance(loss, str):
            self._reference = self._policy.linearised(self._clean)[0]
        values, slope = self._margin(output) if self._knowledge.choices else self._continuous(output, loss)
        return values, self._part.selected(pullback(slope)) * self._part.scale if differentiate else delta

    def _margin(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        options = np.arange(scores.shape[1])
        chosen = np.argmax(self._reference, axis=1)[:, None] == options  # type: ignore[arg-type]
        slope = (np.where(chosen, -np.inf, scores).argmax(axis=1)[:, None] == options) - chosen.astype(float)
        return (scores * slope).sum(axis=1), slope

    def _continuous(self, output: np.ndarray, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
        low, high, center, scale = self._knowledge.limits
        action = np.minimum(np.maximum(output, low), high)
        per_output = (action == output) / scale
        if not isinstance(loss, str):
            return ((action - center) / scale * loss).sum(axis=1), loss * per_output
        change = (action - np.minimum(np.maximum(self._reference, low), high)) / scale  # type: ignore[arg-type]
        return (change * change).sum(axis=1), 2 * change * per_output
