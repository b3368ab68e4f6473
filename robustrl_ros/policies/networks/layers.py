"""Small torch networks without the overheads of `Module.__call__` and autograd, which cost more than their layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

Pullback = Callable[[Any], Any]
"""From the gradient of a loss at a function's output, to its gradient at the input."""

_ACTIVATIONS = {torch.nn.ReLU: torch.relu, torch.nn.Tanh: torch.tanh}
_PULLBACKS = {  # each takes the arriving gradient and the activation's output
    torch.relu: lambda gradient, y: gradient * y.sign(),
    torch.tanh: lambda gradient, y: gradient * (1 - y * y),
}


class _Linear:
    def __init__(self, module: torch.nn.Linear) -> None:
        self.weight, self.bias = module.weight.data, module.bias.data
        self.transposed = self.weight.T.contiguous()

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bias, x, self.transposed)


class Layers:
    """Frozen modules or functions, in turn."""

    def __init__(self, *parts: Any) -> None:
        self._steps: list[Any] = []
        for part in parts:
            if isinstance(part, Layers) or type(part) is torch.nn.Sequential:
                self._steps += (part if isinstance(part, Layers) else Layers(*part))._steps
            elif type(part) is torch.nn.Linear and part.bias is not None:
                self._steps.append(_Linear(part))
            else:
                self._steps.append(_ACTIVATIONS.get(type(part), part))
        self.is_perceptron = all(isinstance(step, _Linear) or step in _PULLBACKS for step in self._steps)

    def __call__(self, x: Any) -> torch.Tensor:
        for step in self._steps:
            x = step(x)
        return x

    def linearised(self, x: torch.Tensor) -> tuple[torch.Tensor, Pullback]:
        """Only where `is_perceptron`."""
        outputs = [x := step(x) for step in self._steps]

        def pullback(gradient: torch.Tensor) -> torch.Tensor:
            for step, y in zip(reversed(self._steps), reversed(outputs), strict=True):
                gradient = gradient.mm(step.weight) if isinstance(step, _Linear) else _PULLBACKS[step](gradient, y)
            return gradient

        return x, pullback
