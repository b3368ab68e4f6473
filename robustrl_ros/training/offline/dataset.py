"""Recorded transitions, under D4RL's keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options

FORMAT = 1
NUMBERS, FLAGS = ("observations", "actions", "rewards", "next_observations"), ("terminals", "timeouts")
_CHUNK = 2**16  # rows that are looked at together, so that no check needs a copy of an array


class Origin(Options):
    """Where a dataset is from, as far as its file says."""

    format: int = FORMAT
    task: str | None = None
    robot: str | None = None
    task_options: dict[str, Any] = Field({})
    card: dict[str, Any] = Field({})  # on a robot: observations are its network's input, and actions its output
    description: str = ""


def chunks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK, length)) for start in range(0, length, _CHUNK))


@dataclass(eq=False)
class Dataset:
    """A row for each step, one episode after another. Numbers are float32."""

    observations: np.ndarray  # (steps, width)
    actions: np.ndarray
    rewards: np.ndarray  # (steps,)
    terminals: np.ndarray  # the episode ended here, and nothing follows
    timeouts: np.ndarray  # the recording of the episode ended here
    next_observations: np.ndarray | None = None  # without them, each is the next row's observation
    origin: Origin = field(default_factory=Origin)
    notes: list[str] = field(default_factory=list)
    keys: dict[str, int] = field(default_factory=dict)  # of a Dict observation, in their order, with their widths

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def ends(self) -> np.ndarray:
        return np.asarray(self.terminals | self.timeouts)

    def take(self, rows: np.ndarray | slice) -> Dataset:
        return replace(self, **{key: x[rows] for key, x in self._arrays().items()})

    def _arrays(self) -> dict[str, Any]:
        return {key: x for key in (*NUMBERS, *FLAGS) if (x := getattr(self, key)) is not None}

    def reorder(self, keys: list[str]) -> None:
        """Put the parts of a Dict observation in this order."""
        own = np.split(np.arange(self.observations.shape[1]), np.cumsum(list(self.keys.values()))[:-1])
        columns = np.concatenate([own[list(self.keys).index(key)] for key in keys])
        for x in (x for x in (self.observations, self.next_observations) if x is not None):
            for rows in chunks(len(self)):
                x[rows] = x[rows][:, columns]

    def finite(self) -> np.ndarray:
        """Whether each row is all numbers."""
        return np.all([np.isfinite(x).reshape(len(x), -1).all(axis=1) for x in self._arrays().values()], axis=0)

    def episodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Their lengths and their returns."""
        starts = np.concatenate([[0], np.flatnonzero(self.ends)[:-1] + 1])
        return np.diff(starts, append=len(self)), np.add.reduceat(self.rewards, starts).astype(float)

    def check(self) -> None:
        """Also marks a timeout wherever the next row does not go on from this one."""
        arrays = self._arrays()
        if len({len(x) for x in arrays.values()}) > 1:
            lengths = ", ".join(f"{key} {len(x):,}" for key, x in arrays.items())
            raise InputError(f"its arrays differ in length ({lengths}); was it cut short?")
        if len(self) < 2:
            raise InputError(f"it has only {len(self)} steps")
        if self.next_observations is not None and self.next_observations.shape != self.observations.shape:
            raise InputError("`next_observations` are not as wide as `observations`")
        for key in (key for key in NUMBERS if key in arrays):
            for rows in chunks(len(self)):
                if not (finite := np.isfinite(arrays[key][rows])).all():
                    raise InputError(
                        f"`{key}` has NaN or infinity, first in row {rows.start + np.argwhere(~finite)[0, 0]:,}"
                    )
        self.timeouts[-1] = True
        if self.next_observations is not None:
            self._mark_breaks(self.next_observations)
        self.timeouts &= ~self.terminals

    def _mark_breaks(self, following: np.ndarray) -> None:
        before = self.ends.sum()
        for rows in chunks(len(self) - 1):
            self.timeouts[rows] |= ~np.isclose(following[rows], self.observations[1:][rows], 1e-4, 1e-6).all(axis=1)
        if breaks := self.ends.sum() - before:
            self.notes.append(f"{breaks:,} rows are taken for timeouts, since the next row does not go on from them")
