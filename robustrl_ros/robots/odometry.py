"""A legged robot's velocity from its joints and its IMU, for a real one, which does not report it."""

from __future__ import annotations

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import choose
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import base_of, joint_ids, read_model


class LegOdometry:
    """It takes the lowest point of the soles to stand still, so it sees neither a slip nor a hoist."""

    def __init__(self, robot: Robot) -> None:
        assert robot.model
        spec = read_model(robot.model, floating=True)
        model = self._model = spec.compile()
        self._data = mujoco.MjData(model)
        self._base = self._data.joint(base_of(spec).joints[0].name).qpos
        self._joints = model.jnt_qposadr[joint_ids(model, robot)]
        bodies = [model.body(each).name for each in range(model.nbody)]
        feet = np.isin(model.geom_bodyid, [bodies.index(choose("body", name, bodies)) for name in robot.feet])
        spheres = feet & (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE)
        self._soles = spheres if spheres.any() else feet
        self._before: np.ndarray | None = None

    def velocity(self, joints: np.ndarray, orientation: np.ndarray, dt: float) -> np.ndarray:
        """Of the base since the last call, along and across its heading."""
        data = self._data
        self._base[:3], self._base[3:], data.qpos[self._joints] = 0, orientation, joints
        mujoco.mj_kinematics(self._model, data)
        before, now = self._before, data.geom_xpos[self._soles]
        self._before = now
        if before is None or dt <= 0:
            return np.zeros(2)
        moved = (before - now)[(before + now)[:, 2].argmin(), :2]
        return np.asarray(rotations.to_heading(orientation, moved) / dt)
