"""What the loop steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.simulators.base import Values


class Plant(ABC):
    """A batch of simulations, with a task on them.

    `reset` and `step` return the observations, the signals that the task scores from, and `reward`, `cost`,
    `terminated` and `truncated`. Where there are `recent_ages` they add `RECENT`, true at those ages at least.
    """

    interface: Interface
    parameters: dict[str, Parameter]
    recent_ages: frozenset[int] = frozenset()  # in physics steps
    shown = 0  # the episode of a batch that `render` and `mujoco` give, as it was at `reset`

    @abstractmethod
    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        """Start an episode for each seed, with `values` in force and every other parameter nominal."""

    @abstractmethod
    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        """Put `values` in force, and take `substeps` physics steps. Controls are (batch, physics steps, ...)."""

    @abstractmethod
    def get_state(self) -> np.ndarray:
        """(batch, values): its simulator's state. Raises `InputError` where that is out of reach."""

    @abstractmethod
    def set_state(self, states: np.ndarray) -> None:
        """Each episode takes a row of what `get_state` gave, and keeps its own parameters."""

    @abstractmethod
    def keep(self, rows: np.ndarray) -> None:
        """Go on with these episodes only."""

    @abstractmethod
    def render(self) -> np.ndarray:
        """The episode that is shown, as an RGB image."""

    @abstractmethod
    def mujoco(self) -> tuple[Any, Any] | None:
        """The model and data of the episode that is shown, for the viewer."""

    @abstractmethod
    def close(self) -> None: ...

    def suits(self, needs: frozenset[str]) -> bool:
        """Whether it is the plant that would be built for shifts that set these parameters."""
        return True

    @property
    def threaded(self) -> bool:
        """Whether spare cores can share the physics of the batch that is running."""
        return False

    def present(self, name: str) -> np.ndarray:
        """(batch, rows): the value now of a parameter that the plant moves by itself, such as a motor's heat."""
        raise NotImplementedError

    def files(self) -> list[Path]:
        """What it was built from, besides its task's files."""
        return []

    def assumptions(self) -> list[str]:
        """What its files do not say, a sentence each."""
        return []

    def warm_up(self) -> None:  # noqa: B027 - most plants need nothing
        """Load what its sensors need. Raises `InputError` where that is missing."""
