"""What TorchScript networks and plain torch modules share."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from robustrl_ros.core.state import State, mapped
from robustrl_ros.policies.networks.network import Network

_SAME_VALUES = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone", "ToCopy", "Alias")


class TorchNetwork(Network):
    """A subclass writes `differentiate`."""

    def infer(self, x: np.ndarray, state: State) -> np.ndarray:
        memory = mapped(state, torch.tensor)
        with torch.no_grad():
            output = self.differentiate(torch.tensor(x), memory)
        state.update(mapped(memory, torch.Tensor.numpy))
        return output.numpy()

    def check_repeatable(self, name: str) -> None:
        with torch.random.fork_rng(devices=[]):
            before = torch.random.get_rng_state()
            self.probe(4)
            self.refuse_unless_repeatable(name, draws=not torch.equal(before, torch.random.get_rng_state()))

    def ends_in_tanh(self) -> bool:
        try:
            with torch.enable_grad():
                step: Any = self.differentiate(torch.zeros(1, self.inputs, requires_grad=True), {}).grad_fn
        except RuntimeError:  # it has no gradient to read its operators from
            return False
        while step is not None:
            inputs = [before for before, _ in step.next_functions if before is not None]
            if not step.name().startswith((*_SAME_VALUES, "Cat")) or len(inputs) != 1:
                return bool(step.name().startswith("TanhBackward"))
            step = inputs[0]
        return False
