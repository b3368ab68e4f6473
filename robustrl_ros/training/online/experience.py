"""The transitions of one rollout."""

from __future__ import annotations

import itertools

import numpy as np

from robustrl_ros.engine.loop import Row

Inputs = dict[str, np.ndarray]
"""A row for each episode: the learner's `observation`, the `state` that its critics read, and a method's own."""


class Experience:
    """Transitions in the order of time. Each of a step's inputs is here under its name, and under `next_` and its name.

    There are also `action`, `reward`, `cost`, `terminated` and `done`. `ended` has the scores of whole batches only,
    since the first episodes to end are the worst.
    """

    def __init__(self, steps: list[Inputs], ended: list[Row]) -> None:
        self._steps, self.ended = steps, ended
        self._columns = {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}
        self._bounds = [0, *itertools.accumulate(len(step["episode"]) for step in steps)]

    def __len__(self) -> int:
        return self._bounds[-1]

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name]

    def sequences(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's rows in pieces, (pieces, length), and which are real. A short piece repeats its last row."""
        order = np.argsort(self["episode"], kind="stable")
        cuts = np.flatnonzero(self["done"][order][:-1] | (np.diff(self["episode"][order]) != 0)) + 1
        pieces = [run[start : start + length] for run in np.split(order, cuts) for start in range(0, len(run), length)]
        rows = np.array([np.pad(piece, (0, length - len(piece)), "edge") for piece in pieces])
        return rows, np.arange(length) < np.array([[len(piece)] for piece in pieces])

    def advantages(
        self, rewards: np.ndarray, values: np.ndarray, following: np.ndarray, gamma: float, gae_lambda: float
    ) -> np.ndarray:
        """Generalised advantages. An episode that ran out of time, or is still running, is worth `following`."""
        result: np.ndarray = rewards + gamma * following * ~self["terminated"] - values
        episodes, kept = self["episode"], gamma * gae_lambda * ~self["done"]
        later = np.zeros(episodes.max() + 1)
        for start, end in reversed(list(itertools.pairwise(self._bounds))):
            result[start:end] += kept[start:end] * later[episodes[start:end]]
            later[episodes[start:end]] = result[start:end]
        return result
