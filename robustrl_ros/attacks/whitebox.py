"""The gradient of a loss, from the perturbation through the defenses, the card's terms and the network."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from robustrl_ros.attacks.budget import Budget
from robustrl_ros.attacks.defense_copy import DefenseCopy
from robustrl_ros.attacks.knowledge import Knowledge, Loss
from robustrl_ros.attacks.losses import LOSSES, DifferentiablePolicy
from robustrl_ros.core import rotations
from robustrl_ros.core.errors import RunError, blaming
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.stage import Slot
from robustrl_ros.core.state import mapped
from robustrl_ros.core.units import SECOND


def _tensor(x: np.ndarray) -> Any:
    """A copy: torch aligns its own memory, and the last bit of a product can depend on alignment."""
    return torch.from_numpy(x).clone() if x.dtype.kind in "biuf" else x


def _state_tensor(x: np.ndarray) -> Any:
    return _tensor(x) if x.dtype.kind in "bf" else x  # a defense's integers are times, which it compares with NumPy's


def _straight_through(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """`y`, with the gradient of the identity for each element of `x` that it would otherwise give none (BPDA)."""
    arriving: list[torch.Tensor] = []
    y = y + 0 * x
    y.register_hook(arriving.append)
    x.register_hook(lambda own: torch.where(own == 0, arriving[-1], own) if arriving else own)
    return y


class AutogradGradient:
    def __init__(self, knowledge: Knowledge, budget: Budget, defenses: DefenseCopy, signals: Signals) -> None:
        torch.set_num_threads(1)
        self.knowledge, self.parts, self.defenses = knowledge, budget.parts, defenses
        rows, context = defenses.rows, defenses.context
        self._arrays = mapped(signals, rows)
        self._clean = mapped(self._arrays, _tensor)
        state, seen = (mapped(context.victim.get(key, {}), lambda x: _tensor(rows(x))) for key in ("policy", "seen"))
        self._model = DifferentiablePolicy(knowledge, state, _tensor(rows(context.now / SECOND)), self._clean, seen)
        self._losses: dict[str, Callable[[Signals], torch.Tensor]] = {}
        self._numpy_only: set[str] = set()

    def evaluate(self, delta: np.ndarray, loss: Loss, differentiate: bool) -> tuple[np.ndarray, np.ndarray]:
        samples, (batch, width) = self.defenses.samples, delta.shape
        delta, signals, leaves = self.defenses.rows(delta), dict(self._clean), []
        traced = differentiate or bool(self.defenses.slots)  # a NumPy-only defense is found by its failing on these
        for part in self.parts:
            name = part.target.name
            if part.is_orientation:
                leaves.append(_tensor(delta[:, part.columns] * part.scale).requires_grad_(traced))
                signals[name] = rotations.turned(signals[name], leaves[-1])
            else:
                signals[name] = _tensor(part.perturbed(self._arrays[name], delta)).requires_grad_(traced)
                leaves.append(signals[name])
        with torch.enable_grad():
            for slot in self.defenses.slots:
                signals = self._through(slot, signals)
            values = self._loss(loss)(signals)
            gradient = np.zeros((samples * batch, width))
            if differentiate:
                if not values.requires_grad:
                    raise RunError(
                        f"the output of {self.knowledge.source.name} is cut off from its input, by no_grad, detach or "
                        "NumPy, so it has no gradient; `attack: blackbox` needs none"
                    )
                found = torch.autograd.grad(values.sum(), leaves, materialize_grads=True)
                for part, each in zip(self.parts, found, strict=True):
                    slope = each.numpy() if part.is_orientation else part.selected(each.numpy())
                    gradient[:, part.columns] = slope * part.scale
                gradient[~np.isfinite(gradient)] = 0
        losses = values.detach().numpy().astype(float)
        if samples == 1:
            return losses, gradient
        return losses.reshape(samples, batch).mean(axis=0), gradient.reshape(samples, batch, width).mean(axis=0)

    def _loss(self, loss: Loss) -> Callable[[Signals], torch.Tensor]:
        if not isinstance(loss, str):
            return self._model.toward(_tensor(self.defenses.rows(loss)))
        if loss not in self._losses:
            self._losses[loss] = LOSSES[self.knowledge.loss(loss)](self._model)
        return self._losses[loss]

    def _through(self, slot: Slot, signals: Signals) -> dict[str, Any]:
        given = {name: x.view_as(x) if getattr(x, "requires_grad", False) else x for name, x in signals.items()}
        defended = None
        if slot.label not in self._numpy_only:
            try:
                defended = self.defenses.apply(slot, given, 1, _state_tensor)
            except Exception:  # if it fails in NumPy too, that error is the one to show
                self._numpy_only.add(slot.label)
        if defended is None:
            arrays = {name: x.detach().numpy().copy() if torch.is_tensor(x) else x for name, x in given.items()}
            with blaming(slot.label):
                defended = self.defenses.apply(slot, arrays, 1)
        result = {name: _tensor(np.array(y)) if isinstance(y, np.ndarray) else y for name, y in defended.items()}
        for name, x in given.items():
            if getattr(x, "requires_grad", False) and result[name] is not x:
                result[name] = _straight_through(x, result[name])
        return result
