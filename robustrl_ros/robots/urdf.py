"""A compiled MuJoCo model as a tree of links: its URDF, and the links' poses for tf.

A link has the name and the frame of its body. URDF gives a link one joint, at its origin, so a body with several
joints, or with one elsewhere, gets a further link for each. Poses are a position and a quaternion w, x, y, z.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.urdf_visuals import Visuals, add_origin, spaced

WORLD = "world"
_FREE, _BALL, _SLIDE, _HINGE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{x}")) for x in ("FREE", "BALL", "SLIDE", "HINGE"))
_IDENTITY = np.array([0.0, 0, 0, 1, 0, 0, 0])
_OPTICAL = np.array([0.0, 0, 0, 0, 1, 0, 0])  # MuJoCo's cameras look along -z with y up, and ROS's along z with y down
_ENDLESS = 1e6  # m, since URDF has no sliding joint without limits
_SHAPING = (
    "body_pos", "body_quat", "jnt_pos", "jnt_range", "cam_pos", "cam_quat", "geom_size", "geom_pos", "geom_quat",
    "geom_group", "geom_rgba", "geom_matid", "hfield_size", "hfield_data",
)  # fmt: skip


class Link(NamedTuple):
    name: str
    parent: str
    origin: np.ndarray  # in the parent, with its joint at zero
    joint: int = -1  # MuJoCo's index, where one moves it
    mocap: int = -1


def shape_of(model: mujoco.MjModel) -> bytes:
    """All in a model that a shift or a reset may change, and that its URDF depends on."""
    return b"".join(getattr(model, name).tobytes() for name in _SHAPING)


def _pose(position: np.ndarray | tuple[float, ...], orientation: np.ndarray = _IDENTITY[3:]) -> np.ndarray:
    return np.concatenate([position, orientation], axis=-1)


def _composed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    position = first[..., :3] + rotations.to_world(first[..., 3:], second[..., :3])
    return _pose(position, rotations.multiply(first[..., 3:], second[..., 3:]))


class LinkTree:
    """A robot file adds the frame `tool`, or `imu` and `odom`. Each fixed camera adds its optical frame."""

    def __init__(self, model: mujoco.MjModel, robot: Robot | None = None, prefix: str = "") -> None:
        """`prefix` goes before each link's name."""
        self._model, self._robot, self._prefix = model, robot, prefix
        self._taken: set[str] = set()
        self.links: list[Link] = []
        self._bodies = [self._unique(WORLD)]
        self._bodies += [self._unique(model.body(body).name or f"body_{body}") for body in range(1, model.nbody)]
        for body in range(1, model.nbody):
            self._add_body(body)
        self._add_frames()
        self.moving = [link for link in self.links if max(link.joint, link.mocap) >= 0]
        self.fixed = [link for link in self.links if max(link.joint, link.mocap) < 0]
        self._origins = np.array([link.origin for link in self.moving]).reshape(-1, 7)

    def _unique(self, name: str) -> str:
        name = self._prefix + name.lstrip("/")  # tf refuses a leading slash
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _add_body(self, body: int) -> None:
        model, name = self._model, self._bodies[body]
        parent, origin = self._bodies[model.body_parentid[body]], _pose(model.body_pos[body], model.body_quat[body])
        joints = range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])
        for joint in joints:
            anchor = model.jnt_pos[joint] * (model.jnt_type[joint] in (_HINGE, _BALL))
            origin = _composed(origin, _pose(anchor))
            if model.jnt_type[joint] in (_HINGE, _SLIDE):  # MuJoCo's body lies as it is written at the joint's `ref`
                origin = _composed(origin, self._motions([joint], -model.qpos0)[0])
            is_body = joint == joints[-1] and not anchor.any()
            link = name if is_body else self._unique(f"{self._joint_name(joint)}_link")
            self.links.append(Link(link, parent, origin, joint))
            if is_body:
                return
            parent, origin = link, _pose(-anchor)
        self.links.append(Link(name, parent, origin, mocap=int(model.body_mocapid[body])))

    def _add_frames(self) -> None:
        model, robot, frames = self._model, self._robot, []
        if robot and robot.tool:
            frames.append(("tool", model.body(robot.tool.body).id, _pose(robot.tool.position)))
        if robot and robot.floating:
            base = model.body_rootid[model.joint(next(iter(robot.joints))).bodyid[0]]
            frames += [("imu", base, _pose(robot.imu)), ("odom", 0, _IDENTITY)]
        for camera in map(model.camera, np.flatnonzero(model.cam_mode == int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED))):
            optical = _composed(_pose(camera.pos, camera.quat), _OPTICAL)
            frames += [(camera.name, camera.bodyid[0], optical)] * bool(camera.name)
        for name, body, origin in frames:
            if (self._prefix + name, True) != (self._bodies[body], np.array_equal(origin, _IDENTITY)):
                self.links.append(Link(self._unique(name), self._bodies[body], origin))

    def _joint_name(self, joint: int) -> str:
        return str(self._model.joint(joint).name or f"joint_{joint}")

    def _motions(self, joints: list[int], qpos: np.ndarray) -> np.ndarray:
        """How far each hinge or slide has moved its link. Any other joint gives the identity."""
        model = self._model
        kinds, moved = model.jnt_type[joints, None], model.jnt_axis[joints] * qpos[model.jnt_qposadr[joints], None]
        return _pose(moved * (kinds == _SLIDE), rotations.from_vector(moved * (kinds == _HINGE)))

    def poses(self, data: mujoco.MjData) -> np.ndarray:
        """Of the `moving` links in their parents. MuJoCo's own poses of its bodies are a physics step behind these."""
        model, poses = self._model, self._origins.copy()
        rows = [row for row, link in enumerate(self.moving) if link.joint >= 0]
        poses[rows] = _composed(poses[rows], self._motions([self.moving[row].joint for row in rows], data.qpos))
        for pose, link in zip(poses, self.moving, strict=True):
            if link.mocap >= 0:
                pose[:] = _pose(data.mocap_pos[link.mocap], data.mocap_quat[link.mocap])
            elif model.jnt_type[link.joint] == _FREE:
                pose[:] = data.joint(link.joint).qpos
            elif model.jnt_type[link.joint] == _BALL:
                pose[3:] = rotations.multiply(pose[3:], data.joint(link.joint).qpos)
        poses[:, 3:] = rotations.normalised(poses[:, 3:])
        return poses

    def urdf(self, meshes: Path) -> str:
        """Links, joints and visuals, with no masses. The folder `meshes` is left with the files that it names."""
        root = Element("robot", name=self._robot.name if self._robot else "model")
        names = (self._bodies[0], *(link.name for link in self.links))
        elements, visuals = {name: SubElement(root, "link", name=name) for name in names}, Visuals(self._model, meshes)
        for geom, body in enumerate(self._model.geom_bodyid):
            visuals.add(elements[self._bodies[body]], geom)
        visuals.remove_other_files()
        taken = set(map(self._joint_name, range(self._model.njnt)))
        for link in self.links:
            name = self._joint_name(link.joint) if link.joint >= 0 else f"{link.name}_joint"
            while link.joint < 0 and name in taken:
                name += "_"
            taken.add(name)
            self._describe_joint(SubElement(root, "joint", name=name), link)
        ElementTree.indent(root)
        return ElementTree.tostring(root, "unicode")

    def _describe_joint(self, element: Element, link: Link) -> None:
        SubElement(element, "parent", link=link.parent)
        SubElement(element, "child", link=link.name)
        add_origin(element, link.origin[:3], link.origin[3:])
        if link.joint < 0 or self._model.jnt_type[link.joint] in (_FREE, _BALL):
            element.set("type", "floating" if max(link.joint, link.mocap) >= 0 else "fixed")
            return
        joint = self._model.joint(link.joint)
        slides, limited = joint.type[0] == _SLIDE, bool(joint.limited[0])
        element.set("type", "prismatic" if slides else "revolute" if limited else "continuous")
        SubElement(element, "axis", xyz=spaced(joint.axis))
        stated = self._robot.joints.get(joint.name) if self._robot else None
        limits = {"effort": stated.max_effort if stated else 0, "velocity": stated.max_speed if stated else 0}
        if limited or slides:
            limits["lower"], limits["upper"] = joint.range if limited else (-_ENDLESS, _ENDLESS)
        SubElement(element, "limit", {key: spaced([x]) for key, x in limits.items()})
