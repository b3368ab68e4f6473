"""The time that a measured robot takes to obey, which every shift's delay adds to."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control

_PARTS = ("joint_target", "kp", "kd")


class CommandDelay:
    def __init__(self, steps: int, control: Control, batch: int) -> None:
        """For `steps` physics steps, the motors follow `control`."""
        self.waiting = np.tile(np.concatenate([control.pose, control.kp, control.kd]), (batch, steps, 1))

    def delayed(self, controls: Signals, substeps: np.ndarray) -> Signals:
        """`controls` have a row for each physics step, of which each episode takes its own `substeps`."""
        if not (steps := self.waiting.shape[1]):
            return controls
        line = np.concatenate([self.waiting, np.concatenate([controls[name] for name in _PARTS], axis=2)], axis=1)
        self.waiting = line[np.arange(len(line))[:, None], substeps[:, None] + np.arange(steps)]
        return dict(zip(_PARTS, np.split(line[:, :-steps], len(_PARTS), axis=2), strict=True))
