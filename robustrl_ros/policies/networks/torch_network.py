"""Plain torch modules, and what TorchScript networks share with them."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np
import torch

from robustrl_ros.core.errors import InputError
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


class ModuleNetwork(TorchNetwork):
    """`forward(x)`, or for a recurrent one `forward(x, memory) -> (output, memory)`, whose memory is None at first."""

    def __init__(self, module: Any, inputs: int) -> None:
        torch.set_num_threads(1)
        self.module = copy.deepcopy(module).cpu().eval().requires_grad_(False)
        self._dtype = next((p.dtype for p in self.module.parameters()), torch.float32)
        self._recurrent = len(inspect.signature(self.module.forward).parameters) > 1
        self.inputs = inputs
        try:
            with torch.random.fork_rng(devices=[]):
                self.outputs = self.probe(4).shape[1]
        except Exception as error:
            widths = [p.shape[1] for p in self.module.parameters() if p.ndim == 2]
            takes = f"its first layer takes ({widths[0]},), and " if widths else ""
            raise InputError(f"{takes}it fails on a batch of observations ({inputs},): {error}") from None
        self.check_repeatable("the module")

    def differentiate(self, x: torch.Tensor, state: State) -> torch.Tensor:
        x = x.to(self._dtype)
        if not self._recurrent:
            result = self.module(x)
            return (result[0] if isinstance(result, tuple) else result).reshape(len(x), -1)
        held = [_swapped(state[key]) for key in sorted(state)]
        result = self.module(x, (held[0] if "memory" in state else tuple(held)) if held else None)
        if not isinstance(result, tuple):  # its second argument is a setting
            return result.reshape(len(x), -1)
        output, memory = result
        parts = {"memory": memory} if torch.is_tensor(memory) else {f"memory {i:02}": m for i, m in enumerate(memory)}
        state.update({key: _swapped(part) for key, part in parts.items()})
        return output.reshape(len(x), -1)


def _swapped(memory: torch.Tensor) -> torch.Tensor:
    """Between torch's (layers, batch, units) and a state's batch first."""
    return memory.transpose(0, 1).contiguous() if memory.ndim == 3 else memory
