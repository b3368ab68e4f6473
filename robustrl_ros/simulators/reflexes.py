"""The motions and contacts at which an arm brakes by itself, as its robot file's `reflexes` give them."""

from __future__ import annotations

import functools

import mujoco
import numpy as np

from robustrl_ros.robots.description import Robot
from robustrl_ros.simulators.mujoco_parameters import Physics, as_slice
from robustrl_ros.simulators.nominal_arm import NominalArm

_CREEP = 0.01  # rad/s, which is not a motion towards an end


class SpeedLimits:
    def __init__(self, robot: Robot) -> None:
        assert robot.reflexes
        self._most, (self._lower, self._upper) = robot.column("max_speed"), np.array(robot.reflexes.ends).T
        self._gain, self._offset = np.array(robot.reflexes.gain), np.array(robot.reflexes.offset)

    def passed(self, joints: np.ndarray, speeds: np.ndarray) -> np.ndarray:
        """For each joint, along the last axis."""
        room, speed = np.where(speeds > 0, self._upper - joints, joints - self._lower), np.abs(speeds)
        fast: np.ndarray = (speed > self._most) | (((speed + self._offset) ** 2 > self._gain * room) & (speed > _CREEP))
        return fast


class ReflexDetector:
    """`felt` is the wrench that the arm exerts, at the tool point and along the base's axes, then the joint torques."""

    def __init__(self, physics: Physics, robot: Robot, nominal: NominalArm) -> None:
        assert robot.reflexes
        model, data, driven = physics.model, physics.data, physics.layout.driven
        self._physics, self._tool, links = physics, nominal.position, model.jnt_bodyid[driven]
        own = model.body_rootid == model.body_rootid[links[0]]
        self._beyond = -((np.arange(model.nbody) >= links[:, None]) & own).astype(float)  # the arm is one chain
        self._centre, self._dofs = data.subtree_com[model.body_rootid[links[0]]], as_slice(model.jnt_dofadr[driven])
        self._external, self._kept = data.cfrc_ext, np.exp(-model.opt.timestep / robot.reflexes.lag)
        self.felt, self._steps = np.zeros(6 + len(driven)), list[np.ndarray]()
        self.thresholds = np.concatenate([robot.reflexes.wrench, physics.layout.strength])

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
        force, (x, y, z) = exerted[:, 0, 3:], (self._centre - self._tool).tolist()
        moment = exerted[:, 0, :3] + force @ np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])
        torques = (exerted * self._physics.data.cdof[self._dofs]).sum(axis=2)
        contact = np.concatenate([force, moment, torques], axis=1)
        felt = _low_pass(len(contact), self._kept) @ np.concatenate([self.felt[None], contact])
        self.felt, over = felt[-1], np.abs(felt) > self.thresholds
        return None if not np.count_nonzero(over) else "cartesian_reflex" if over[:, :6].any() else "joint_reflex"


@functools.cache
def _low_pass(steps: int, kept: float) -> np.ndarray:
    """Gives the filter's output at each step, from its last output and then each step's input."""
    ages = np.arange(1, steps + 1)[:, None] - np.arange(steps + 1)
    return np.where(ages >= 0, kept ** np.abs(ages), 0) * np.append(1, np.full(steps, 1 - kept))
