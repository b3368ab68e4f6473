"""The motions and contacts at which an FR3 brakes by itself."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from robustrl_ros.plants.franka.nominal import JOINTS
from robustrl_ros.robots.robot_file import load_robot

if TYPE_CHECKING:
    from robustrl_ros.plants.franka.arm import ArmMotors

FORCE_THRESHOLDS = (100.0, 100.0, 100.0, 30.0, 30.0, 30.0)  # N and N·m, until a service sets others
ESTIMATE_LAG = 0.02  # s. The robot filters its estimate of external forces; its time constant is our guess
# Towards a joint's end, libfranka allows sqrt(K * distance) - C rad/s.
_TAPER_C = np.array([0.30, 0.20, 0.20, 0.30, 0.35, 0.35, 0.35])
_TAPER_K = np.array([12, 5.17, 7, 8, 34, 11, 34])
_UPPER_END = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196])
_LOWER_END = np.array([-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196])
_CREEP = 0.01  # rad/s, which is not a motion towards an end
_MAX_SPEED = load_robot("franka").column("max_speed")


def too_fast(joints: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """For each joint, along the last axis."""
    room, speed = np.where(speeds > 0, _UPPER_END - joints, joints - _LOWER_END), np.abs(speeds)
    fast: np.ndarray = (speed > _MAX_SPEED) | (((speed + _TAPER_C) ** 2 > _TAPER_K * room) & (speed > _CREEP))
    return fast


class CollisionDetector:
    """`felt` is the wrench that the arm exerts, at the tool point and along the base's axes, then the joint torques."""

    def __init__(self, physics: ArmMotors) -> None:
        model, data = physics.model, physics.data
        self._physics, links = physics, model.dof_bodyid[:JOINTS]
        own = model.body_rootid == model.body_rootid[links[0]]
        self._beyond = -((np.arange(model.nbody) >= links[:, None]) & own).astype(float)  # the arm is one chain
        self._centre, self._axes = data.subtree_com[model.body_rootid[links[0]]], data.cdof[:JOINTS]
        self._external, self._kept = data.cfrc_ext, np.exp(-model.opt.timestep / ESTIMATE_LAG)
        self.felt, self._steps = np.zeros(6 + JOINTS), list[np.ndarray]()
        self.thresholds = np.concatenate([FORCE_THRESHOLDS, physics.layout.strength])

    def record(self) -> None:
        """Take in the physics step that was just made."""
        mujoco.mj_rnePostConstraint(self._physics.model, self._physics.data)
        self._steps.append(self._external.copy())

    def feel(self) -> str | None:
        """The reflex that the steps since the last call have tripped. Their lever arms are taken from the last."""
        exerted = self._beyond @ np.array(self._steps)  # by the links beyond each joint: torque about the centre, force
        self._steps.clear()
        if not np.count_nonzero(exerted):
            self.felt = self.felt * self._kept ** len(exerted)
            return None
        force, (x, y, z) = exerted[:, 0, 3:], (self._centre - self._physics.nominal.position).tolist()
        moment = exerted[:, 0, :3] + force @ np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
        contact = np.concatenate([force, moment, (exerted * self._axes).sum(axis=2)], axis=1)
        felt = _low_pass(len(contact), self._kept) @ np.concatenate([self.felt[None], contact])
        self.felt, over = felt[-1], np.abs(felt) > self.thresholds
        return None if not np.count_nonzero(over) else "cartesian_reflex" if over[:, :6].any() else "joint_reflex"


@functools.cache
def _low_pass(steps: int, kept: float) -> np.ndarray:
    """Gives the filter's output at each step, from its last output and then each step's input."""
    ages = np.arange(1, steps + 1)[:, None] - np.arange(steps + 1)
    return np.where(ages >= 0, kept ** np.abs(ages), 0) * np.append(1, np.full(steps, 1 - kept))
