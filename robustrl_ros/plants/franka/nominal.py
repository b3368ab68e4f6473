"""The arm as its own controller believes it to be. No shift reaches this model."""

from __future__ import annotations

import functools

import mujoco
import numpy as np

from robustrl_ros.core.resources import resource

JOINTS = 7


@functools.cache
def _model() -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(resource("sim", "franka", "fr3.xml")))
    for geom in list(spec.geoms):  # placing them would take most of the time
        spec.delete(geom)
    return spec.compile()


class NominalArm:
    """`move` rewrites `position` and `orientation`, of the tool point, and the `gravity` torques, all in place."""

    def __init__(self) -> None:
        self._model = model = _model()
        self._data = data = mujoco.MjData(model)
        self._tool, self._joints, self._bias = model.site("tool").id, data.qpos[:JOINTS], np.zeros(model.nv)
        self.position, self.orientation = data.site_xpos[self._tool], data.xquat[model.body("fr3_hand").id]
        self.gravity = self._bias[:JOINTS]

    def move(self, joints: np.ndarray) -> None:
        model, data = self._model, self._data
        self._joints[:] = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_rne(model, data, 0, self._bias)  # at no velocity, the bias force is gravity's alone

    def jacobians(self, joints: np.ndarray) -> np.ndarray:
        """(batch, 6, 7): the tool point's linear, then angular, velocity in the base's frame."""
        jacobians = np.zeros((len(joints), 6, self._model.nv))
        for row, jacobian in zip(joints, jacobians, strict=True):
            self.move(row)
            mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._tool)
        return jacobians[:, :, :JOINTS]
