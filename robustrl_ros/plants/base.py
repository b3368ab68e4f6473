"""A task, and the plant that it is set on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface
from robustrl_ros.core.options import Options
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.state import State

MAX_STEPS = 10_000_000
_T = TypeVar("_T")

Values = Mapping[str, np.ndarray]
"""Parameters by name, each of shape (batch, rows, columns)."""

Extremes = tuple[float, float | None]
"""How low and how high a failure may take a metric. None where it takes it no higher than other episodes do."""


class Plant(ABC):
    """A batch of simulations.

    `reset` and `step` return the observations, the signals that the task scores from, and `reward`, `cost`,
    `terminated` and `truncated`. Where there are `recent_ages` they add `RECENT`, true at those ages at least.
    """

    interface: Interface
    parameters: dict[str, Parameter]
    recent_ages: frozenset[int] = frozenset()  # in physics steps
    shown = 0  # the episode of a batch that `render` and `mujoco` give, as it was at `reset`

    def seated(self, pool: Sequence[_T], count: int) -> list[_T]:
        """A simulation for each episode. The one that is shown gets the pool's first."""
        return [*pool[1 : self.shown + 1], pool[0], *pool[self.shown + 1 : count]]

    @abstractmethod
    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        """Start an episode for each seed, with `values` in force and every other parameter nominal."""

    @abstractmethod
    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        """Put `values` in force, and take `substeps` physics steps. Controls are (batch, physics steps, ...)."""

    @abstractmethod
    def keep(self, rows: np.ndarray) -> None:
        """Go on with these episodes only."""

    @abstractmethod
    def render(self) -> np.ndarray:
        """The episode that is shown, as an RGB image."""

    def files(self) -> list[Path]:
        """What it was built from, besides its task's files."""
        return []

    def warm_up(self) -> None:  # noqa: B027 - most plants need nothing
        """Load what its sensors need. Raises `InputError` where that is missing."""

    def mujoco(self) -> tuple[Any, Any] | None:
        """The model and data of the episode that is shown, for the viewer."""
        return None

    def simulations(self) -> Sequence[Any]:
        """The `Physics` of each episode that is running. A plant that is not MuJoCo's has none."""
        return ()

    def close(self) -> None:  # noqa: B027 - most plants hold nothing
        pass


class Task(Options):
    """Fields are the scenario's `task_options`. Scores come from the plant's signals alone, never from its insides."""

    robot: ClassVar[str | None] = None
    levels: ClassVar[str] = "generic"  # its file in config/levels/
    metrics: ClassVar[dict[str, str]] = {}  # its own columns, with their units
    extremes: ClassVar[dict[str, Extremes]] = {}  # of the metrics for which they are known
    cost_budget: ClassVar[float | None] = None

    def side_by_side(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        """`seeds` in batches that its plant can run."""
        return [seeds]

    def plant(self, control: Control | None, needs: frozenset[str]) -> Plant:
        """Build the plant, at the policy's rate and pose if it has them. Shifts will set the parameters in `needs`."""
        raise NotImplementedError

    def locate(self, folder: Path) -> None:
        """Make the paths among the options absolute."""

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        """The policy reads an instruction, and these cameras at this width and height. Fill in the options left out."""

    def files(self) -> list[Path]:
        """The model files whose hashes go into the manifest."""
        return []

    def level_file(self) -> str:
        return self.levels

    def scored(self) -> dict[str, str]:
        """Its `metrics`, where they depend on its options."""
        return self.metrics

    def returns(self, duration: float) -> Extremes:
        """Of an episode of that many seconds. A robot earns from 0 to 1 a second."""
        return 0.0, duration if self.robot else None

    def why_missing(self, metric: str) -> str:
        """Empty where its episodes are scored on it, by the task or by an operator."""
        return ""

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        """Take in a frame from the plant, `dt` seconds after the last. An episode's first frame finds `state` empty."""

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        """`success` and the `metrics`, were the episodes to end at the frame that was last tallied."""
        raise NotImplementedError


TASKS: Registry[type[Task]] = Registry("task")
register_task = TASKS.register


class Applied:
    """The parameter values that each simulation of a batch has, so that only what changes is written."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.parameters = parameters
        self.values: State = {}

    def changes(self, values: Values) -> dict[int, dict[str, np.ndarray]]:
        by_row: dict[int, dict[str, np.ndarray]] = {}
        for name, new in values.items():
            parameter = self.parameters[name]
            old = parameter.nominal if parameter.momentary else self.values.get(name, parameter.nominal)
            for row in (new != old).any(axis=(1, 2)).nonzero()[0].tolist():
                by_row.setdefault(row, {})[name] = new[row]
            self.values[name] = new
        return by_row
