"""Plain torch modules."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import torch

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.state import State
from robustrl_ros.policies.networks.torch_network import TorchNetwork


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
