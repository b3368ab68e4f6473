"""The pictures that a policy sees: a model's own cameras, under the scene's shifts."""

from __future__ import annotations

import copy
import functools
import os
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.core.seeds import generator
from robustrl_ros.robots.description import CameraMount
from robustrl_ros.simulators.base import Prop
from robustrl_ros.simulators.mujoco_parameters import Physics
from robustrl_ros.simulators.rendering import Canvas
from robustrl_ros.simulators.scene_file import PREFIX, TABLE

PATTERN = 64  # px along a side of the table's texture
NEAREST = 0.02  # m. By default MuJoCo clips at a share of the model's size, which in a room hides the hand
_SHIFTED = (  # the arrays in which an episode's model may look unlike the nominal one
    "geom_rgba", "geom_size", "geom_pos", "geom_sameframe", "body_pos", "body_quat", "body_sameframe", "jnt_pos",
    "site_pos", "site_sameframe",
)  # fmt: skip
_FIXED = int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED)
Size = tuple[int, int]  # width, height


def scene_parameters(cameras: tuple[str, ...]) -> dict[str, Parameter]:
    """They change only what the cameras see. A camera is moved and turned in its own frame."""
    poses = np.zeros((len(cameras), 3))
    return {
        "light": scalar(1, "factor", least=0.0),
        "texture": scalar(0, "ratio", least=0.0),
        "camera_position": Parameter(poses, "m", bodies=cameras),
        "camera_turn": Parameter(poses, "rad", bodies=cameras),
    }


def add_cameras(spec: mujoco.MjSpec, mounts: Mapping[str, CameraMount]) -> None:
    """With them comes the material that the table takes under a `texture` shift."""
    for name, mount in mounts.items():
        spec.body(mount.body).add_camera(name=name, pos=mount.position, xyaxes=mount.axes, fovy=mount.field_of_view)
    flat, kind = mujoco.mjtBuiltin.mjBUILTIN_FLAT, mujoco.mjtTexture.mjTEXTURE_2D
    spec.add_texture(name="pattern", type=kind, builtin=flat, width=PATTERN, height=PATTERN)
    material = spec.add_material(name="pattern", texrepeat=[4, 4])
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "pattern"


@functools.lru_cache(maxsize=256)
def _pattern(seed: int) -> np.ndarray:
    """Two colours in waves that tile, from 0 to 1."""
    random = generator(seed, "texture")
    grid = np.stack(np.meshgrid(*[np.arange(PATTERN) / PATTERN] * 2), axis=-1)
    waves = np.sin(2 * np.pi * (grid @ random.integers(-5, 6, (2, 3)) + random.random(3))).sum(axis=-1, keepdims=True)
    first, second = random.uniform(0.1, 0.9, (2, 3))
    return first + (second - first) * (1 + np.tanh(2 * waves)) / 2


class LightsAndCameras:
    """Writes the shifts of the light and of the cameras into a model, from what that had when this was made."""

    def __init__(self, model: mujoco.MjModel, cameras: Sequence[int]) -> None:
        head = model.vis.headlight
        lights = (model.light_diffuse, model.light_specular, head.ambient, head.diffuse, head.specular)
        self._model, self._lights = model, [(own, own.copy()) for own in lights]
        self._mounts = [(at, model.cam_pos[at].copy(), model.cam_quat[at].copy()) for at in cameras]

    def apply(self, light: float, moves: np.ndarray, turns: np.ndarray) -> None:
        """It leaves alone a camera that MuJoCo aims by itself."""
        model = self._model
        for own, nominal in self._lights:
            own[:] = nominal * light
        for (at, place, facing), move, turn in zip(self._mounts, moves, turns, strict=True):
            if model.cam_mode[at] == _FIXED:
                model.cam_pos[at] = place + rotations.to_body(rotations.inverse(facing), move) if move.any() else place
                model.cam_quat[at] = rotations.turned(facing, turn) if turn.any() else facing


class Cameras:
    """One GL context serves a whole batch. It draws on a model of its own, so looking never changes an episode."""

    def __init__(self, model: mujoco.MjModel, sizes: Mapping[str, Size]) -> None:
        os.environ.setdefault("LP_NUM_THREADS", "0")  # for pictures this small, Mesa's threads cost more than they save
        self._nominal, self._sizes = model, sizes
        self._model = model = copy.copy(model)
        model.vis.global_.offwidth, model.vis.global_.offheight = np.max(list(sizes.values()), axis=0)
        model.vis.map.znear = min(model.vis.map.znear, NEAREST / model.stat.extent)
        quality = model.vis.quality
        quality.offsamples, quality.shadowsize, quality.numslices, quality.numstacks, quality.numquads = 0, 0, 10, 4, 6
        self._data, self._options, self._view = mujoco.MjData(model), mujoco.MjvOption(), mujoco.MjvCamera()
        self._view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 100)
        self._canvas = Canvas(model)
        known = {model.camera(index).name: index for index in range(model.ncam)}
        self._ids = {name: known.get(PREFIX + name, known.get(name, -1)) for name in sizes}  # the user's comes first
        self._shifted = LightsAndCameras(model, list(self._ids.values()))
        table = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, TABLE)
        self._table = int(model.body_geomadr[table]) if table >= 0 else None

    def shoot(self, physics: Physics, seed: int, props: Sequence[Prop]) -> dict[str, np.ndarray]:
        model, data, scene = self._model, self._data, self._scene
        self._canvas.make_current()
        self._dress(physics, seed)
        own = physics.data
        data.qpos[:], data.mocap_pos[:], data.mocap_quat[:] = own.qpos, own.mocap_pos, own.mocap_quat
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        self._shift_tracking_cameras(physics)
        pictures = {}
        for name, (width, height) in self._sizes.items():
            self._view.fixedcamid = self._ids[name]
            mujoco.mjv_updateScene(model, data, self._options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, scene)
            for shape, size, position, colour in props:
                kind, rgba = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.upper()}"), np.array([*colour, 1], np.float32)
                mujoco.mjv_initGeom(scene.geoms[scene.ngeom], kind, np.full(3, size), position, np.eye(3).ravel(), rgba)
                scene.ngeom += 1
            pictures[name] = self._canvas.draw(scene, width, height)
        return pictures

    def _dress(self, physics: Physics, seed: int) -> None:
        model, nominal = self._model, self._nominal
        for name in _SHIFTED:
            getattr(model, name)[:] = getattr(physics.model, name)
        if physics.layout.meshes:
            model.mesh_vert[:] = physics.model.mesh_vert
            self._canvas.update_meshes(model)
        self._shifted.apply(physics.value("light").item(), *map(physics.value, ("camera_position", "camera_turn")))
        if self._table is None:
            return
        plain = model.geom_matid[self._table] = nominal.geom_matid[self._table]
        if share := min(physics.value("texture").item(), 1):
            texture, colour = model.texture("pattern").id, nominal.mat_rgba[plain, :3]
            pixels, start = 255 * (colour + share * (_pattern(seed) - colour)), model.tex_adr[texture]
            model.tex_data[start : start + pixels.size] = pixels.round().ravel()
            mujoco.mjr_uploadTexture(model, self._canvas.renderer, texture)
            model.geom_matid[self._table] = model.material("pattern").id

    def _shift_tracking_cameras(self, physics: Physics) -> None:
        """MuJoCo aims these by itself, whatever the model says of their pose."""
        moves = zip(self._ids.values(), physics.value("camera_position"), physics.value("camera_turn"), strict=True)
        for camera, move, turn in (each for each in moves if self._model.cam_mode[each[0]] != _FIXED):
            axes = self._data.cam_xmat[camera].reshape(3, 3)
            self._data.cam_xpos[camera] += axes @ move
            if turn.any():
                axes[:] = axes @ rotations.to_world(rotations.from_vector(turn), np.eye(3)).T

    def close(self) -> None:
        self._canvas.close()
