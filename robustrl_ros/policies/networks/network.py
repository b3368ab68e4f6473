"""What every network offers, whatever file it is in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.arrays import Array
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.state import State


class Network(ABC):
    inputs: int
    outputs: int
    assumptions: Sequence[str] = ()  # what its file does not say, a sentence each

    def __call__(self, x: Array, state: State) -> Array:
        """(batch, inputs) to (batch, outputs). A recurrent network keeps its memory in `state`, batch first."""
        return self.infer(x, state) if isinstance(x, np.ndarray) else self.differentiate(x, state)

    @abstractmethod
    def infer(self, x: np.ndarray, state: State) -> np.ndarray: ...

    def differentiate(self, x: Array, state: State) -> Array:
        """The same on torch tensors, where `why_no_gradient` has nothing to say."""
        raise NotImplementedError

    def probe(self, rows: int = 16, scale: float = 1.0) -> np.ndarray:
        """Its outputs at the start of an episode, for inputs that are random and always the same."""
        return self(scale * np.random.default_rng(0).standard_normal((rows, self.inputs)), {})

    def ends_in_tanh(self) -> bool:
        return False

    def is_squashed(self) -> bool:
        """Whether tanh or a clip holds its outputs within ±1."""
        return self.ends_in_tanh() or max(np.abs(self.probe(scale=scale)).max() for scale in (1, 1e2, 1e4)) == 1

    def refuse_unless_repeatable(self, name: str, draws: bool = False) -> None:
        """Twins would differ under no shift. `draws` says that it has a random operator, whose effect may be rare."""
        rows = 1024 if draws else 4
        if not np.array_equal(self.probe(rows), self.probe(rows), equal_nan=True):
            cause = "it draws random numbers" if draws else "it samples, or keeps a recurrent state on itself"
            remedy = "" if draws else "; take and return a state, as in forward(x, memory) -> (action, memory)"
            raise InputError(
                f"{name} answers the same input in two ways: {cause}, so a shift's effect cannot be told from its "
                f"own. Have it give the mean or likeliest action, as with deterministic=True{remedy}"
            )
