"""Which feet are against the side of something, such as a stair's riser."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np

from robustrl_ros.robots.model import body_id
from robustrl_ros.simulators.mujoco_parameters import Physics

STEEP = 0.5  # the most of a contact's normal that is vertical


class Stubs:
    def __init__(self, model: mujoco.MjModel, feet: Sequence[str]) -> None:
        self._data = mujoco.MjData(model)  # its own, since a batch's step leaves no contacts in an episode's
        bodies = [body_id(model, foot) for foot in feet]
        self._of_foot = model.geom_bodyid[:, None] == np.array(bodies, dtype=int)
        self._foreign = ~np.isin(model.body_rootid[model.geom_bodyid], model.body_rootid[bodies])

    def of(self, physics: Physics) -> np.ndarray:
        """1 or 0 for each foot."""
        data = self._data
        data.qpos[:], data.mocap_pos[:], data.mocap_quat[:] = (
            physics.qpos,
            physics.data.mocap_pos,
            physics.data.mocap_quat,
        )
        mujoco.mj_kinematics(physics.model, data)
        mujoco.mj_collision(physics.model, data)
        pairs = data.contact.geom[np.abs(data.contact.frame[:, 2]) < STEEP]
        return np.asarray(self._of_foot[pairs[self._foreign[pairs].any(axis=1)]].any(axis=(0, 1)), float)
