"""MuJoCo's geoms as a URDF's visuals. URDF has boxes, spheres and cylinders, and takes the rest as STL files."""

from __future__ import annotations

import hashlib
import math
import struct
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from robustrl_ros.core import rotations

SHOWN_GROUPS = 3  # as in MuJoCo's viewer
FLOOR, FLOOR_DEPTH = 50.0, 0.002  # m: half the side of a plane that has no edge, and the thickness of any
_UNCOLOURED = (0.5, 0.5, 0.5, 1.0)  # a geom with this `rgba` takes its material's
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def spaced(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(x), 12) + 0.0:.10g}" for x in numbers)


def add_origin(parent: Element, position: np.ndarray, orientation: np.ndarray) -> None:
    """Its roll, pitch and yaw come from half angles, which stay exact at a pitch of 90°."""
    w, x, y, z = orientation
    total, difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    roll, yaw = (math.remainder(total + sign * difference, math.tau) for sign in (-1, 1))
    SubElement(parent, "origin", xyz=spaced(position), rpy=spaced((roll, pitch, yaw)))


def _grid_triangles(points: np.ndarray) -> np.ndarray:
    """(triangles, 3, 3) from (rows, columns, 3). Each cell is split as MuJoCo splits a height field's."""
    first, right, above, last = points[:-1, :-1], points[:-1, 1:], points[1:, :-1], points[1:, 1:]
    return np.stack([first, right, last, first, last, above], axis=2).reshape(-1, 3, 3)


class Visuals:
    def __init__(self, model: mujoco.MjModel, meshes: Path) -> None:
        self._model, self._folder, self._files = model, meshes, set[Path]()

    def add(self, link: Element, geom: int) -> None:
        model, material = self._model, self._model.geom_matid[geom]
        own = material < 0 or tuple(model.geom_rgba[geom]) != _UNCOLOURED
        colour, orientation = (model.geom_rgba[geom] if own else model.mat_rgba[material]), model.geom_quat[geom]
        if model.geom_group[geom] >= SHOWN_GROUPS or not colour[3]:
            return
        colour = np.round(colour.astype(float), 3)
        for height, shape, attributes in self._shapes(geom):
            visual = SubElement(link, "visual")
            offset = rotations.to_world(orientation, np.array([0.0, 0.0, height]))
            add_origin(visual, model.geom_pos[geom] + offset, orientation)
            SubElement(SubElement(visual, "geometry"), shape, attributes)
            named = SubElement(visual, "material", name="rgba_" + spaced(colour).replace(" ", "_"))
            SubElement(named, "color", rgba=spaced(colour))

    def _shapes(self, geom: int) -> list[tuple[float, str, dict[str, str]]]:
        """For each: how far along the geom's z it lies, its tag, and that tag's attributes."""
        size, kind = self._model.geom_size[geom], mujoco.mjtGeom(self._model.geom_type[geom]).name
        ball = {"radius": spaced(size[:1])}
        cylinder = (0.0, "cylinder", ball | {"length": spaced(2 * size[1:2])})
        match kind.removeprefix("mjGEOM_"):
            case "PLANE":
                sides = 2 * np.where(size[:2] > 0, size[:2], FLOOR)
                return [(-FLOOR_DEPTH / 2, "box", {"size": spaced((*sides, FLOOR_DEPTH))})]
            case "BOX":
                return [(0.0, "box", {"size": spaced(2 * size)})]
            case "SPHERE":
                return [(0.0, "sphere", ball)]
            case "CYLINDER":
                return [cylinder]
            case "CAPSULE":
                return [cylinder, (size[1], "sphere", ball), (-size[1], "sphere", ball)]
            case other:
                return [(0.0, "mesh", {"filename": self._file(self._triangles(geom, other))})]

    def _triangles(self, geom: int, kind: str) -> np.ndarray:
        model, asset = self._model, self._model.geom_dataid[geom]
        if kind == "ELLIPSOID":
            up, around = np.mgrid[-np.pi / 2 : np.pi / 2 : 13j, 0 : 2 * np.pi : 25j]
            sphere = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], axis=2)
            return _grid_triangles(sphere * model.geom_size[geom])
        if kind == "HFIELD":
            heights, size = model.hfield(asset).data, model.hfield_size[asset]
            x, y = np.meshgrid(*(np.linspace(-1, 1, count) for count in heights.shape[::-1]))
            return _grid_triangles(np.stack([x, y, heights], axis=2) * size[:3])
        faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
        return np.asarray(model.mesh_vert[model.mesh_vertadr[asset] + faces])

    def _file(self, corners: np.ndarray) -> str:
        """It is named by its content, because RViz loads each name only once."""
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).astype(float)
        triangles = np.zeros(len(corners), _TRIANGLE)
        triangles["corners"] = corners
        triangles["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
        content = struct.pack("<80xI", len(triangles)) + triangles.tobytes()
        path = self._folder / f"{hashlib.sha256(content).hexdigest()[:16]}.stl"
        if not path.exists():
            path.write_bytes(content)
        self._files.add(path)
        return f"file://{path}"

    def remove_other_files(self) -> None:
        for path in set(self._folder.glob("*.stl")) - self._files:
            path.unlink()
