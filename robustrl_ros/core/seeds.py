"""Where every random number comes from. There is no global random state."""

from __future__ import annotations

import enum
import hashlib
import math
from collections.abc import Sequence

import numpy as np

MAX_EPISODES = 10_007
_BLOCK = 256  # numbers drawn at a time for each episode; the sequence does not depend on it


class Purpose(enum.IntEnum):
    """Each purpose has its own block of 2**31 episode seeds, so no choice is ever scored on the seeds that made it."""

    REPORTING = 0
    TRAINING = 1
    CALIBRATION = 2
    SELECTION = 3


def episode_seed(seed: int, episode: int, purpose: Purpose = Purpose.REPORTING) -> int:
    return (seed * MAX_EPISODES + episode) % 2**31 + int(purpose) * 2**31


def generator(seed: int, key: str) -> np.random.Generator:
    """The stream of one episode for one use. The hash is the same in every process and release."""
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], "little")])


class Streams:
    """A stream for each episode of a batch. What an episode draws does not depend on the others."""

    def __init__(self, seeds: Sequence[int], key: str) -> None:
        self.seeds = list(seeds)
        self.key = key
        self._generators: dict[str, list[np.random.Generator]] = {}
        self._unused: dict[str, np.ndarray] = {}

    def normal(self, *shape: int) -> np.ndarray:
        """Standard normal, of shape (batch, *shape)."""
        return self._draw("standard_normal", shape)

    def uniform(self, *shape: int) -> np.ndarray:
        """Uniform on [0, 1), of shape (batch, *shape)."""
        return self._draw("random", shape)

    def keep(self, rows: np.ndarray) -> None:
        self.seeds = [self.seeds[row] for row in rows]
        self._generators = {name: [each[row] for row in rows] for name, each in self._generators.items()}
        self._unused = {name: block[rows] for name, block in self._unused.items()}

    def _draw(self, method: str, shape: tuple[int, ...]) -> np.ndarray:
        count = math.prod(shape)
        if method not in self._generators:
            self._generators[method] = [generator(seed, f"{self.key}/{method}") for seed in self.seeds]
            self._unused[method] = np.empty((len(self.seeds), 0))
        block = self._unused[method]
        if block.shape[1] < count:
            fresh = [getattr(each, method)(max(count, _BLOCK)) for each in self._generators[method]]
            block = np.concatenate([block, fresh], axis=1)
        self._unused[method] = block[:, count:]
        return block[:, :count].reshape(len(block), *shape)
