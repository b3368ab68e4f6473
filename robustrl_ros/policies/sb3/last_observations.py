"""Whether a model trained on normalised observations, by the two observations that Stable-Baselines3 keeps.

`seen` is the last that the network was given. `original` is always raw. Under `VecNormalize`, an off-policy algorithm
keeps in it the raw value of `seen`, and without, the observation before `seen`. An on-policy algorithm sets it only
under `VecNormalize`, to the first observation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

CHANCE = 1e-4  # how rarely normalised values may pass for raw ones
_CLIP = 10  # VecNormalize's default
_Observation = dict[str, np.ndarray]  # by a Dict space's key, or ""; a row for each environment


def resemble(scores: np.ndarray, values: np.ndarray) -> bool:
    """Whether they lie closer than standard scores would by chance, by Fisher's method."""
    if np.array_equal(scores, values):
        return True
    differ = scores != values
    # Readings that move together, as a lidar's do, have one score and count once.
    distinct = np.unique(scores[differ].round(2), return_index=True)[1]
    gaps, values = np.abs(scores - values)[differ][distinct], np.abs(values[differ][distinct])
    # The scores of a policy that has settled crowd near zero, so no distance is rarer than it would be there.
    chances = np.maximum(ndtr(gaps - values) - ndtr(-gaps - values), np.minimum(gaps / (0.5 + values), 1))
    return bool(chdtrc(2 * gaps.size, -2 * np.log(chances).sum()) < CHANCE and np.median(chances) < 0.15)


def _unit_vectors(x: np.ndarray) -> set[tuple[int, ...]]:
    """The columns that make a cosine and sine, a direction or a quaternion in every row."""
    width, squares = min(x.shape[1], 256), x.astype(float) ** 2
    groups: list[tuple[int, ...]] = [(i, i + gap) for gap in range(1, 5) for i in range(width - gap)]
    groups += [tuple(range(i, i + size)) for size in (3, 4) for i in range(width - size + 1)]
    used = (x != 0).all(axis=0)
    return {g for g in groups if used[list(g)].all() and np.abs(squares[:, g].sum(axis=1) - 1).max() < 3e-7}


def _integrated(seen: np.ndarray, before: np.ndarray) -> bool:
    """Whether positions moved by the speeds beside them, as in MountainCar (by the new one) and CartPole (the old)."""
    if seen.shape[1] not in (2, 4):
        return False
    moved, speeds = (seen.astype(float) - before)[0, ::2], before[0, 1::2]
    if ((np.abs(moved - seen[0, 1::2]) < 2e-7) & (moved != 0)).any():
        return True
    steps = np.sort(moved[speeds != 0] / speeds[speeds != 0])
    steps = steps[(steps > 1e-3) & (steps < 0.2)]
    return bool((np.diff(steps) < 1e-3 * steps[1:]).any())


def _normalised(seen: np.ndarray, original: np.ndarray, consecutive: bool) -> bool | None:
    if seen.dtype.kind != "f":
        return False
    if original.ndim > 1:  # of the newest frame, where VecFrameStack lies outside VecNormalize
        stacked, seen = seen.shape != original.shape, seen[..., -original.shape[-1] :]
        original = original.astype(seen.dtype) if stacked else original
    if seen.shape != original.shape:
        return None
    if (seen != seen.astype(np.float32)).any():  # VecNormalize gives float32
        return False
    if seen.dtype != original.dtype:
        return True
    seen, original = (x.reshape(len(x), -1) for x in (seen, original))
    vectors = _unit_vectors(original)
    if vectors & _unit_vectors(seen):
        return False
    # Normalising moves every value, but for one that has always been zero. Nor does it give many that are all tiny.
    repeated = np.isin(seen[(seen != 0) & (np.abs(seen) < _CLIP)], original).any()
    if repeated or np.array_equal(seen, original) or ((seen == 0) & (original != 0)).any():
        return False
    if np.abs(seen).max() > _CLIP or (np.count_nonzero(seen) >= 4 and np.abs(seen).max() <= 0.05):
        return False
    # A saturated reading beside a tiny one adds up to one too, and so do some of many columns, by chance.
    if seen.shape[1] <= 8 and any(np.abs(original[:, group]).max() < 0.9999 for group in vectors):
        return True
    return False if consecutive and (_integrated(seen, original) or resemble(seen, original)) else None


@dataclass(frozen=True, eq=False)
class LastObservations:
    seen: _Observation | None
    original: _Observation | None
    on_policy: bool
    steps: int
    by_learn: bool = True  # a training loop of another's counts steps, and keeps neither observation

    @property
    def wrapped(self) -> bool:
        """Whether `VecNormalize` is known to have been there, if only for rewards."""
        return self.on_policy and self.original is not None

    def normalised(self) -> bool | None:
        """None where they cannot tell."""
        if self.original is None:
            return False if self.seen is not None or (self.on_policy and self.by_learn) else None
        if self.seen is None or self.seen.keys() != self.original.keys():
            return None
        verdicts = {key: _normalised(x, self.original[key], not self.on_policy) for key, x in self.seen.items()}
        if True in verdicts.values():
            return True
        # One or two numbers show little by themselves, so they go with the other keys.
        open_keys = [key for key, verdict in verdicts.items() if verdict is None]
        return False if False in verdicts.values() and all(self.seen[key][0].size < 3 for key in open_keys) else None
