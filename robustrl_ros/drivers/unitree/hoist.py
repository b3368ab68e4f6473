"""A rope, and an operator's steadying hands, on a robot's base."""

from __future__ import annotations

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.simulators.motors import Motors

RAISED, SLACK = 0.12, -0.1  # m, of the rope's end, from the height at which the robot stands
WINCH = 0.3  # m/s
LOWERING = (RAISED - SLACK) / WINCH  # s
_STIFFNESS = np.array([2e3, 2e3, 2e4, 1e3, 1e3, 1e3])  # N/m along, and N·m/rad about, x, y and z
_DAMPING = np.array([400.0, 400, 1000, 60, 60, 60])  # the model's own, which MuJoCo integrates implicitly


class Hoist:
    def __init__(self, physics: Motors, base: int) -> None:
        """It starts raised. `base` is where the base's pose lies in qpos."""
        dofs = slice(int(physics.layout.movers[0]), int(physics.layout.movers[0]) + 6)
        self._position, self._orientation = physics.qpos[base : base + 3], physics.qpos[base + 3 : base + 7]
        self._force, self._damping = physics.data.qfrc_applied[dofs], physics.model.dof_damping[dofs]
        self._standing, self._dt = float(self._position[2]), float(physics.model.opt.timestep)
        self._error, self.setting = np.zeros(6), "off"
        self._position[2] += RAISED
        self.set("up")

    @property
    def state(self) -> str:
        if self.setting == "off" or self._rope[2] == self._wanted:
            return self.setting
        return "raising" if self.setting == "up" else "lowering"

    def set(self, setting: str) -> None:
        """From `off` it takes hold wherever the robot is, and keeps its heading."""
        if self.setting == "off":
            heading = rotations.heading(self._orientation)
            self._rope, self._upright = (
                self._position.copy(),
                np.array([np.cos(heading / 2), 0, 0, np.sin(heading / 2)]),
            )
        self.setting, self._wanted = setting, self._standing + (RAISED if setting == "up" else SLACK)
        self._force[:], self._damping[:] = 0, _DAMPING * (setting != "off")

    def pull(self) -> None:
        if self.setting == "off":
            return
        rope, error, stride = self._rope, self._error, WINCH * self._dt
        rope[2] = min(max(self._wanted, rope[2] - stride), rope[2] + stride)
        np.subtract(rope, self._position, out=error[:3])
        error[2] = max(error[2], 0.0)  # a rope cannot push
        mujoco.mju_subQuat(error[3:], self._upright, self._orientation)
        np.multiply(np.minimum(np.maximum(error, -0.2), 0.2), _STIFFNESS, out=self._force)
