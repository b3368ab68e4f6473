"""What `VecNormalize` and `VecFrameStack` did to an observation before a network saw it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.arrays import Array, namespace
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State
from robustrl_ros.policies.gym_spaces import GymSpaces


@dataclass(frozen=True, eq=False)
class Statistics:
    """`VecNormalize`, frozen. The key is a Dict space's, and "" for a Box."""

    mean: dict[str, np.ndarray]
    deviation: dict[str, np.ndarray]
    clip: float

    @classmethod
    def of(cls, moments: dict[str, tuple[np.ndarray, np.ndarray]], epsilon: float, clip: float) -> Statistics:
        for mean, variance in moments.values():
            usable = np.isfinite([mean, variance]).all() and (variance + epsilon > 0).all() and clip > 0
            if not usable:
                raise InputError("its means and variances are not all finite and positive; training diverged")
        deviation = {key: np.sqrt(variance + epsilon) for key, (_, variance) in moments.items()}
        return cls({key: mean for key, (mean, _) in moments.items()}, deviation, clip)

    def normalised(self, key: str, x: Array) -> Array:
        xp = namespace(x)
        x = xp.clip((x - xp.asarray(self.mean[key])) / xp.asarray(self.deviation[key]), -self.clip, self.clip)
        return x.astype(np.float32) if xp is np else x.float()


class Preprocessing:
    """The statistics' shape shows which came first: they are of one frame, or of the whole stack."""

    def __init__(self, gym_spaces: GymSpaces, statistics: Statistics | None = None, frames: int = 1) -> None:
        self.gym_spaces, self.statistics, self.frames = gym_spaces, statistics, frames
        self._of_stack: dict[str, bool] = {}
        if frames > 1 and not all(signal.shape for signal in gym_spaces.observations.values()):
            raise InputError("an observation of this environment is a single choice, and only arrays are stacked")
        for key, mean in statistics.mean.items() if statistics else ():
            shape = gym_spaces.observations[key].shape if key in gym_spaces.observations else None
            if not shape or mean.shape not in (shape, (*shape[:-1], shape[-1] * frames)):
                raise InputError(
                    f"the VecNormalize statistics are of observations {key}{mean.shape}, but this environment gives "
                    f"{shape or ', '.join(gym_spaces.observations)}; they belong to another run"
                )
            self._of_stack[key] = mean.shape != shape

    @property
    def width(self) -> int:
        return self.frames * sum(signal.size for signal in self.gym_spaces.observations.values())

    def __call__(self, signals: Signals, state: State) -> dict[str, Array]:
        parts, statistics = self.gym_spaces.observe(signals), self.statistics
        for key, x in parts.items():
            if statistics and self._of_stack.get(key) is False:
                x = statistics.normalised(key, x)
            if self.frames > 1:  # as VecFrameStack does it: zeros at first
                xp, held = namespace(x), state.get(f"frames {key}")
                older = [xp.zeros_like(x)] * (self.frames - 1) if held is None else [held[..., x.shape[-1] :]]
                older = [xp.asarray(part) if isinstance(part, np.ndarray) else part for part in older]
                x = state[f"frames {key}"] = xp.concatenate([*older, x], axis=-1)
            parts[key] = statistics.normalised(key, x) if statistics and self._of_stack.get(key) else x
        return parts
