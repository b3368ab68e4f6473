"""A MuJoCo model as convex shapes that a page can draw, with no OpenGL."""

from __future__ import annotations

import itertools
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core import rotations

MOST_SHAPES = 400
TEXTURED = np.array([0.8, 0.7, 0.55, 1])  # in place of any texture
_GEOM = mujoco.mjtGeom
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_AROUND = np.array([way for way in itertools.product((-1.0, 0.0, 1.0), repeat=3) if any(way)])
_RIM = np.array([[np.cos(a), np.sin(a), z] for a in np.linspace(0, 2 * np.pi, 12, endpoint=False) for z in (-1, 1)])


def _points(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, float] | None:
    """In the geom's frame: points, and the radius by which their hull is widened."""
    kind, size = _GEOM(model.geom_type[geom]), model.geom_size[geom]
    if kind == _GEOM.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return vertices[np.unique((vertices @ _AROUND.T).argmax(axis=0))].astype(float), 0.0
    return {
        _GEOM.mjGEOM_SPHERE: (np.zeros((1, 3)), size[0]),
        _GEOM.mjGEOM_CAPSULE: (np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0]),
        _GEOM.mjGEOM_ELLIPSOID: (size * _AROUND / np.linalg.norm(_AROUND, axis=1, keepdims=True), 0.0),
        _GEOM.mjGEOM_CYLINDER: (size[[0, 0, 1]] * _RIM, 0.0),
        _GEOM.mjGEOM_BOX: (size * _CORNERS, 0.0),
    }.get(kind)


def outlines(model: mujoco.MjModel) -> list[dict[str, Any]]:
    """The shapes that a viewer shows by default, each in its body's frame. Planes and height fields are left out."""
    shapes = []
    for geom in np.flatnonzero(model.geom_group < 3).tolist():
        material = model.geom_matid[geom]
        colour = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
        if material >= 0 and model.mat_texid[material].max() >= 0:  # whose own colour is usually white
            colour = colour * TEXTURED
        if colour[3] > 0 and (found := _points(model, geom)):
            points = model.geom_pos[geom] + rotations.to_world(
                np.tile(model.geom_quat[geom], (len(found[0]), 1)), found[0]
            )
            body, is_box = int(model.geom_bodyid[geom]), bool(model.geom_type[geom] == int(_GEOM.mjGEOM_BOX))
            shapes.append({
                "body": body, "points": points.round(4).tolist(), "radius": round(float(found[1]), 4), "box": is_box,
                "colour": (255 * colour[:3]).round().tolist(), "fixed": not model.body_dofnum[model.body_weldid[body]],
            })  # fmt: skip
    return shapes[:MOST_SHAPES]


class Poser:
    """Reads an episode's bodies and contacts from a copy of its data, so that the episode is not disturbed."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.model, self._source, self._data = model, data, mujoco.MjData(model)

    def look(self) -> tuple[np.ndarray, np.ndarray]:
        """Each body's position and quaternion, (bodies, 7); and the force in N with which it touches other things."""
        model, data, force, roots = self.model, self._data, np.zeros(6), self.model.body_rootid
        mujoco.mj_copyData(data, model, self._source)
        mujoco.mj_forward(model, data)
        touches = np.zeros(model.nbody)
        for index, bodies in enumerate(model.geom_bodyid[data.contact.geom]):
            if roots[bodies[0]] != roots[bodies[1]]:
                mujoco.mj_contactForce(model, data, index, force)
                touches[bodies] += force[0]
        return np.hstack([data.xpos, data.xquat]), touches
