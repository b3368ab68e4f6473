"""The joint torques that a motion takes, and how they change with each link and each encoder's offset.

The IMU gives the base's motion, with gravity in its specific force, so nothing need be known of where the robot is.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass

import mujoco
import numpy as np

from robustrl_ros.bags.sysid.samples import Motion
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import body_id
from robustrl_ros.simulators.mujoco_parameters import Layout

PER_LINK = 5  # an added mass, its first moment about the link's centre of mass, and a share of more inertia
_NUDGE = 1e-5  # rad


@dataclass
class Torques:
    nominal: np.ndarray  # (samples, joints), without armature and friction
    slopes: np.ndarray  # (samples, joints, columns): each link's, each joint's offset, and the accelerometer's bias


class RigidBody:
    def __init__(self, layout: Layout, robot: Robot) -> None:
        model = self.model = copy.copy(layout.model)
        model.opt.gravity[:] = 0
        self._data, self._imu, self.trunk = mujoco.MjData(model), np.array(robot.imu), layout.trunk
        self.base = int(model.body_rootid[layout.trunk])
        self.links = np.flatnonzero((model.body_rootid == self.base) & (model.body_mass > 0))
        self.dofs = np.concatenate([layout.movers[0] + np.arange(6), model.jnt_dofadr[layout.driven]])
        self._positions, self._feet = model.jnt_qposadr[layout.driven], [body_id(model, foot) for foot in robot.feet]
        self._moves = np.zeros((model.nbody, model.nv))  # whether a degree of freedom moves a body
        for body in range(1, model.nbody):
            self._moves[body] = self._moves[model.body_parentid[body]] + (model.dof_bodyid == body)
        self._moves = self._moves[:, self.dofs]
        self.legs = self._moves[self._feet, 6:].sum(axis=0) > 0
        self.passive = int(np.isin(model.dof_bodyid, self.links).sum()) - len(self.dofs)
        start = model.jnt_qposadr[model.body_jntadr[self.base]]
        self._data.qpos[start : start + 7] = 0, 0, 0, 1, 0, 0, 0

    def ends(self) -> np.ndarray:
        """Whether each link is the last of a limb."""
        return ~np.isin(self.links, self.model.body_parentid)

    def _inverse(self) -> np.ndarray:
        model, data, result = self.model, self._data, np.empty(self.model.nv)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, result)
        return result[self.dofs]

    def torques(self, motion: Motion, asked: np.ndarray) -> tuple[dict[int, Torques], float]:
        """Were it hung from its base, and from its trunk. And the share of its weight that `asked` puts on its feet."""
        rate, change = motion.rate, motion.rate_change
        linear = motion.specific_force - np.cross(change, self._imu) - np.cross(rate, np.cross(rate, self._imu))
        velocities = np.column_stack([0 * rate, rate, motion.speeds])
        accelerations = np.column_stack([linear, change, motion.accelerations])
        found = [self._one(*each) for each in zip(motion.joints, velocities, accelerations, motion.up, strict=True)]
        nominal, slopes, rope, feet, lift = map(np.array, zip(*found, strict=True))
        # The base's own six equations give the rope's wrench, of which a joint below the trunk then bears a part.
        borne = rope[:, 6:] @ np.linalg.inv(rope[:, :6])
        below = nominal[:, 6:] - (borne @ nominal[:, :6, None])[..., 0], slopes[:, 6:] - borne @ slopes[:, :6]
        hung = {
            body: Torques(own, own_slopes.astype(np.float32))
            for body, (own, own_slopes) in {self.trunk: below, self.base: (nominal[:, 6:], slopes[:, 6:])}.items()
        }
        on_feet = (np.linalg.pinv(feet[:, 6:], rcond=1e-3) @ (nominal[:, 6:] - asked)[..., None])[..., 0]
        return hung, float(np.median((on_feet * lift).sum(axis=1) / np.linalg.norm(nominal[:, :3], axis=1)))

    def _one(
        self, joints: np.ndarray, velocity: np.ndarray, acceleration: np.ndarray, up: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Rows are the base's six degrees of freedom, and then the joints."""
        data = self._data
        data.qvel[self.dofs], data.qacc[self.dofs], nudged = velocity, acceleration, []
        for lower in joints - _NUDGE * np.eye(len(joints)):  # an encoder that reads more has its joint at less
            data.qpos[self._positions] = lower
            nudged.append(self._inverse())
        data.qpos[self._positions] = joints
        nominal, axes, origin = self._inverse(), data.cdof[self.dofs], data.subtree_com[self.base]
        links = self._links(axes * acceleration[:, None] + data.cdof_dot[self.dofs] * velocity[:, None])
        by_link = np.einsum("rw,lcw->rlc", axes, links) * self._moves[self.links].T[..., None]
        pushed = _about(data.xipos[self.links] - origin, np.eye(3)[None]) * self.model.body_mass[self.links, None, None]
        bias = -np.einsum("rw,lr,lcw->rc", axes, self._moves[self.links], pushed, optimize=False)
        slopes = np.column_stack([by_link.reshape(len(axes), -1), (np.array(nudged) - nominal).T / _NUDGE, bias])
        wrenches = [self._on_foot(foot, up) for foot in self._feet]
        feet = [(axes @ own.T) * self._moves[foot, :, None] for foot, own in zip(self._feet, wrenches, strict=True)]
        lift = np.concatenate([np.empty(0), *(own[:, 3:] @ up for own in wrenches)])
        return nominal, slopes, axes * self._moves[self.trunk, :, None], np.column_stack([axes[:, :0], *feet]), lift

    def _links(self, by_dof: np.ndarray) -> np.ndarray:
        """(links, `PER_LINK`, 6): the wrench that a unit of each takes, in MuJoCo's frame at the centre of mass."""
        data, links = self._data, self.links
        place, (spin, drift) = data.xipos[links] - data.subtree_com[self.base], np.split(data.cvel[links], 2, axis=1)
        turning, moving = np.split(self._moves[links] @ by_dof, 2, axis=1)
        moving = moving + _cross(turning, place) + _cross(spin, drift + _cross(spin, place))
        axes, principal = data.xmat[links].reshape(-1, 3, 3).swapaxes(1, 2), data.ximat[links].reshape(-1, 3, 3)
        moment = _about(place, _cross(turning[:, None], axes) + _cross(spin[:, None], _cross(spin[:, None], axes)))
        moment[..., :3] += _cross(axes, moving[:, None])
        inertia = principal * self.model.body_inertia[links, None] @ principal.swapaxes(1, 2)
        torque = (inertia @ turning[..., None])[..., 0] + _cross(spin, (inertia @ spin[..., None])[..., 0])
        return np.concatenate(
            [_about(place, moving[:, None]), moment, np.pad(torque, ((0, 0), (0, 3)))[:, None]], axis=1
        )

    def _on_foot(self, foot: int, up: np.ndarray) -> np.ndarray:
        """The wrenches that the ground may put on it: any on a sole, and only forces on a ball."""
        model, data = self.model, self._data
        balls = np.flatnonzero((model.geom_bodyid == foot) & (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE))
        if len(balls) != 1:
            return np.eye(6)
        place = data.geom_xpos[balls] - model.geom_size[balls, :1] * up - data.subtree_com[self.base]
        wrenches: np.ndarray = _about(place, np.eye(3)[None])[0]
        return wrenches


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    crossed: np.ndarray = a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
    return crossed


def _about(places: np.ndarray, forces: np.ndarray) -> np.ndarray:
    """The wrenches of `forces`, of shape (places or 1, any, 3), that act at `places`."""
    torques = _cross(places[:, None], forces)
    return np.concatenate([torques, np.broadcast_to(forces, torques.shape)], axis=-1)
