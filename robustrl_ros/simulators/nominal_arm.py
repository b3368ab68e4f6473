"""An arm as its own controller believes it to be. No shift reaches this model."""

from __future__ import annotations

import functools
from pathlib import Path

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.model import joint_ids, read_model
from robustrl_ros.simulators.mujoco_parameters import as_slice

_SITE = "robustrl_tool"


@functools.cache
def _model(path: Path, body: str, position: tuple[float, ...]) -> mujoco.MjModel:
    spec = read_model(path)
    with within("tool", "body"):
        spec.body(choose("body", body, [each.name for each in spec.bodies])).add_site(name=_SITE, pos=position)
    if all(each.explicitinertial or not each.geoms for each in spec.bodies[1:]) and not spec.pairs:
        for geom in list(spec.geoms):  # placing them would take most of the time
            spec.delete(geom)
    return spec.compile()


class NominalArm:
    """`move` rewrites `position` and `orientation`, of the tool point, in place, and the `gravity` torques."""

    def __init__(self, robot: Robot) -> None:
        assert robot.tool
        if robot.model is None:
            raise InputError(f"this needs the `model` of {robot.name}")
        self._model = model = _model(robot.model, robot.tool.body, robot.tool.position)
        self._data = data = mujoco.MjData(model)
        self._tool, self._qpos, self._bias = model.site(_SITE).id, data.qpos, np.zeros(model.nv)
        joints = joint_ids(model, robot)
        self._positions, self._dofs = as_slice(model.jnt_qposadr[joints]), as_slice(model.jnt_dofadr[joints])
        self.position, self.orientation = data.site_xpos[self._tool], data.xquat[model.site_bodyid[self._tool]]

    def check(self, robot: Robot) -> None:
        """The gate and a VLA work from the robot file's `dh`, so it must describe the same arm as the model."""
        joints = robot.rest.pose + np.linspace(0.3, 0.6, len(robot.joints))
        self.move(joints)
        position, orientation = Kinematics(robot).tool_pose(joints[None])
        apart, turned = (
            np.linalg.norm(x) for x in (position - self.position, rotations.between(orientation[0], self.orientation))
        )
        if apart > 1e-3 or turned > 1e-2:
            problem = f"in the file of {robot.name}, `tool.dh` puts the tool {apart:.2g} m and {turned:.2g} rad"
            raise InputError(f"{problem} from where the model does")

    def move(self, joints: np.ndarray) -> None:
        model, data = self._model, self._data
        self._qpos[self._positions] = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_rne(model, data, 0, self._bias)  # at no velocity, the bias force is gravity's alone
        self.gravity = self._bias[self._dofs]

    def jacobians(self, joints: np.ndarray) -> np.ndarray:
        """(batch, 6, joints): the tool point's linear, then angular, velocity in the base's frame."""
        jacobians = np.zeros((len(joints), 6, self._model.nv))
        for row, jacobian in zip(joints, jacobians, strict=True):
            self.move(row)
            mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._tool)
        return jacobians[:, :, self._dofs]
