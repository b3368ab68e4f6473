"""Where a legged robot's feet were, from its base and joints. The model is the nominal one."""

from __future__ import annotations

import functools
from pathlib import Path

import mujoco
import numpy as np

from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import body_id, joint_ids, read_model


@functools.lru_cache(maxsize=8)
def _compiled(path: Path) -> mujoco.MjModel:
    return read_model(path, floating=True).compile()


class Feet:
    def __init__(self, robot: Robot) -> None:
        assert robot.model
        self._model = model = _compiled(robot.model)
        self._data, self.names = mujoco.MjData(model), robot.feet
        self._joints = model.jnt_qposadr[joint_ids(model, robot)]
        self._base = int(model.jnt_qposadr[model.body_jntadr[model.body_rootid[body_id(model, robot.feet[0])]]])
        mujoco.mj_kinematics(model, self._data)
        owned = (np.flatnonzero(model.geom_bodyid == body_id(model, foot)) for foot in robot.feet)
        self._geoms = [own[self._data.geom_xpos[own, 2] <= self._data.geom_xpos[own, 2].min() + 0.01] for own in owned]
        own = self._geoms[0][0]
        # How high that middle is when the foot stands: a box's half height, or else a radius.
        self.sole = float(model.geom_size[own, 2 if model.geom_type[own] == int(mujoco.mjtGeom.mjGEOM_BOX) else 0])

    def positions(self, trace: Trace, rows: slice) -> np.ndarray:
        """(steps, feet, 3): the middle of each foot's lowest shapes."""
        true, data = trace.true, self._data
        poses = np.tile(self._model.qpos0, (len(true["orientation"][rows]), 1))
        poses[:, self._base : self._base + 7] = np.hstack([true["base_position"][rows], true["orientation"][rows]])
        poses[:, self._joints] = true["joint_position"][rows]
        geoms, qpos, xpos = np.empty((len(poses), self._model.ngeom, 3)), data.qpos, data.geom_xpos
        for pose, own in zip(poses, geoms, strict=True):
            qpos[:] = pose
            mujoco.mj_kinematics(self._model, data)
            own[:] = xpos
        return np.stack([geoms[:, own].mean(axis=1) for own in self._geoms], axis=1)
