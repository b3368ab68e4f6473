"""Joints that follow their targets, with no physics. A robot that has no simulator is rehearsed on these."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.units import SECOND
from robustrl_ros.plants.bare import BareTask
from robustrl_ros.plants.base import Plant, Values

LAG = 0.05  # s, the time constant with which a joint follows


class KinematicPlant(Plant):
    def __init__(self, task: BareTask, interface: Interface) -> None:
        self.task, self.interface, self.parameters = task, interface, {}

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        rest = {name: np.full((len(seeds), *s.shape), s.center) for name, s in self.interface.actions.items()}
        self._position = rest["joint_target"]
        return self._signals(rest, np.zeros_like(self._position))

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        command, dt = {name: x[:, -1] for name, x in controls.items()}, self.interface.period / SECOND
        moved = (command["joint_target"] - self._position) * (1 - np.exp(-dt / LAG))
        self._position = self._position + moved
        return self._signals(command, moved / dt)

    def _signals(self, command: Signals, velocity: np.ndarray) -> dict[str, np.ndarray]:
        """What neither the joints nor the task give, such as a picture, is blank."""
        batch = len(velocity)
        signals = {name: np.zeros((batch, *s.shape), s.dtype) for name, s in self.interface.observations.items()}
        signals |= {name: np.zeros(batch) for name in ("reward", "cost", "work")}
        signals |= {name: np.zeros(batch, bool) for name in ("terminated", "truncated")}
        signals |= {"joint_position": self._position, "joint_velocity": velocity, "joint_effort": 0 * velocity}
        return (
            signals | {"applied_target": command["joint_target"]} | self.task.kinematic_signals(self._position, command)
        )

    def keep(self, rows: np.ndarray) -> None:
        self._position = self._position[rows]

    def render(self) -> NoReturn:
        raise InputError("a robot without a simulator cannot be drawn")
