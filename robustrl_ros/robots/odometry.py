"""A G1's velocity from its joints and its IMU, for the real robot, which does not report one."""

from __future__ import annotations

import mujoco
import numpy as np

from robustrl_ros.core.resources import resource
from robustrl_ros.robots.robot_file import load_robot


def to_heading(orientation: np.ndarray, horizontal: np.ndarray) -> np.ndarray:
    """(batch, 2) vectors in the world's plane, as their parts along and across a body's heading."""
    (w, x, y, z), (east, north) = orientation.T, horizontal.T
    heading = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack([cos * east + sin * north, cos * north - sin * east], axis=1)


class LegOdometry:
    """It takes the lowest point of the soles to stand still, so it sees neither a slip nor a hoist."""

    def __init__(self) -> None:
        model = self._model = mujoco.MjModel.from_xml_path(str(resource("sim", "g1", "g1.xml")))
        self._data = mujoco.MjData(model)
        self._joints = [model.joint(name).qposadr[0] for name in load_robot("g1").joints]
        feet = [model.body(f"{side}_ankle_roll_link").id for side in ("left", "right")]
        self._soles = np.isin(model.geom_bodyid, feet) & (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE)
        self._before: np.ndarray | None = None

    def velocity(self, joints: np.ndarray, orientation: np.ndarray, dt: float) -> np.ndarray:
        """Of the pelvis since the last call, along and across its heading."""
        data = self._data
        data.qpos[:3], data.qpos[3:7], data.qpos[self._joints] = 0, orientation, joints
        mujoco.mj_kinematics(self._model, data)
        before, now = self._before, data.geom_xpos[self._soles]
        self._before = now
        if before is None or dt <= 0:
            return np.zeros(2)
        moved = (before - now)[(before + now)[:, 2].argmin(), :2]
        along: np.ndarray = to_heading(orientation[None], moved[None])[0]
        return along / dt
