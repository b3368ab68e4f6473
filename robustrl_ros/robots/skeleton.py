"""Where a floating robot's bodies are, given its base and its joints. It works from the nominal model."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.links import Link
from robustrl_ros.robots.model import base_of, joint_ids, lowest_points, read_model


class Skeleton:
    def __init__(self, robot: Robot) -> None:
        if not (robot.model and robot.floating):
            raise InputError(f"this needs a model with a floating base, and {robot.name} has none")
        spec, self._model = _compiled(robot.model, robot.model.read_bytes())
        model, self._data = self._model, mujoco.MjData(self._model)
        self.base, self._joints = int(base_of(spec).id), joint_ids(model, robot)
        start = model.jnt_qposadr[model.body_jntadr[self.base]]
        self._columns = np.concatenate([start + np.arange(7), model.jnt_qposadr[self._joints]])
        self._locked = robot.locked
        self.names = [model.body(body).name for body in range(model.nbody)]
        self.moving = list(dict.fromkeys([self.base, *model.jnt_bodyid[self._joints].tolist()]))

    def body(self, typed: str) -> int:
        own = [name for body, name in enumerate(self.names) if name and self._model.body_rootid[body] == self.base]
        return self.names.index(choose("body", typed, own))

    def _path(self, body: int) -> list[int]:
        """The bodies after the base, down to this one."""
        return [] if body == self.base else [*self._path(int(self._model.body_parentid[body])), body]

    def ends(self) -> list[int]:
        """The last moving body of each limb."""
        inner = {above for body in self.moving for above in (self.base, *self._path(body)[:-1])}
        return [body for body in self.moving if body not in inner]

    def breadth_first(self) -> np.ndarray:
        """The robot's joints in the order that Isaac Lab gives them: by their depth in the tree."""
        bodies = self._model.jnt_bodyid[self._joints].tolist()
        depths = [sum(above in self.moving for above in self._path(body)) for body in bodies]
        return np.lexsort(np.array([self._joints, depths]))

    def as_modelled(self) -> np.ndarray:
        """The robot's joints in the order of its MJCF."""
        return np.argsort(self._joints)

    def links(self, body: int) -> list[Link]:
        """From the base to `body`, for `along`."""
        model, driven, links = self._model, self._joints.tolist(), []
        for each in self._path(body):
            links.append(Link(model.body_pos[each].copy(), model.body_quat[each].copy()))
            for joint in np.flatnonzero(model.jnt_bodyid == each).tolist():
                if model.joint(joint).name in self._locked:
                    continue
                if joint not in driven or model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE:
                    raise InputError(f"{model.joint(joint).name}, above {self.names[body]}, is not a driven hinge")
                place = links.pop() if links[-1].joint is None else Link(np.zeros(3), np.array([1.0, 0, 0, 0]))
                hinge = model.jnt_axis[joint].copy(), model.jnt_pos[joint].copy(), model.qpos0[model.jnt_qposadr[joint]]
                links.append(Link(place.position, place.orientation, driven.index(joint), *hinge))
        return links

    def poses(self, configurations: np.ndarray, bodies: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The positions and orientations of `bodies`. A row is the base's position, its quaternion and the joints."""
        data, count = self._data, len(configurations)
        positions, orientations = np.empty((count, *data.xpos.shape)), np.empty((count, *data.xquat.shape))
        for row, configuration in enumerate(configurations):
            data.qpos[self._columns] = configuration
            mujoco.mj_kinematics(self._model, data)
            positions[row], orientations[row] = data.xpos, data.xquat
        return positions[:, bodies], orientations[:, bodies]

    def clearances(self, configurations: np.ndarray) -> np.ndarray:
        """The height of the robot's lowest point in each."""
        found = []
        for configuration in configurations:
            self._data.qpos[self._columns] = configuration
            found.append(lowest_points(self._model, self._data, self.base)[1].min(initial=np.inf))
        return np.array(found)


@functools.lru_cache(maxsize=8)
def _compiled(model: Path, content: bytes) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """`content` is there so that a file which has changed is read again."""
    spec = read_model(model, floating=True)
    return spec, spec.compile()
