"""Pictures of a MuJoCo simulation, with or without a screen."""

from __future__ import annotations

import importlib
import importlib.util
import os
import weakref
from typing import Any, ClassVar

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError

WIDTH, HEIGHT = 640, 480
GHOST = (0.2, 0.85, 0.35)


def gl_context() -> Any:
    """MuJoCo picks its GL back end when it is imported, which is before we know that a picture is wanted."""
    backend = os.environ.get("MUJOCO_GL", "").lower() or ("glfw" if os.environ.get("DISPLAY") else "egl")
    if importlib.util.find_spec("triton"):  # which comes with torch for CUDA, and crashes if Mesa's LLVM loads first
        importlib.import_module("triton")
    try:
        context = importlib.import_module(f"mujoco.{backend}").GLContext(WIDTH, HEIGHT)
        context.make_current()
    except Exception as error:
        raise InputError(
            f"cannot render with {backend} ({error}). Install libegl1 and libgl1-mesa-dri, or install libosmesa6 "
            "and set MUJOCO_GL=osmesa"
        ) from None
    return context


def add_daylight(spec: mujoco.MjSpec) -> None:
    """For a model that is only a robot: a light, a sky, and squares on any floor, so that a video shows motion."""
    kind, builtin, size = mujoco.mjtTexture, mujoco.mjtBuiltin, {"width": 64, "height": 64}
    spec.compiler.discardvisual = False  # a URDF's own visuals are gone already
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=[0.3, 0.2, -1], castshadow=False)
    sky, squares = {"rgb1": [0.6, 0.7, 0.9], "rgb2": [0.9] * 3}, {"rgb1": [0.4, 0.5, 0.6], "rgb2": [0.35, 0.45, 0.55]}
    spec.add_texture(name="robustrl_sky", type=kind.mjTEXTURE_SKYBOX, builtin=builtin.mjBUILTIN_GRADIENT, **sky, **size)
    spec.add_texture(
        name="robustrl_floor", type=kind.mjTEXTURE_2D, builtin=builtin.mjBUILTIN_CHECKER, **squares, **size
    )
    material = spec.add_material(name="robustrl_floor", texrepeat=[2, 2], texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "robustrl_floor"
    for geom in spec.worldbody.geoms:
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE and not geom.material:
            geom.material = "robustrl_floor"


class Canvas:
    """A GL context of its own, with a model's buffers in it.

    MuJoCo frees those buffers in whichever context is current. Left to the garbage collector, that would be another
    canvas's, whose pictures would then be wrong without an error. So a canvas that is dropped waits for the next.
    """

    _dropped: ClassVar[list[tuple[Any, mujoco.MjrContext]]] = []

    def __init__(self, model: mujoco.MjModel) -> None:
        self._free_dropped()
        self._gl = gl_context()
        self.renderer = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.renderer)
        self._vertices = model.mesh_vert.copy()
        self._drop = weakref.finalize(self, self._dropped.append, (self._gl, self.renderer))

    def _free_dropped(self) -> None:
        while self._dropped:
            gl, renderer = self._dropped.pop()
            gl.make_current()
            renderer.free()
            gl.free()

    def make_current(self) -> None:
        self._gl.make_current()

    def update_meshes(self, model: mujoco.MjModel) -> None:
        """Take in those that a shift has scaled. After `make_current`."""
        changed = np.flatnonzero((model.mesh_vert != self._vertices).any(axis=1))
        for mesh in np.unique(np.searchsorted(model.mesh_vertadr, changed, side="right") - 1):
            mujoco.mjr_uploadMesh(model, self.renderer, mesh)
        self._vertices[changed] = model.mesh_vert[changed]

    def draw(self, scene: mujoco.MjvScene, width: int, height: int) -> np.ndarray:
        """After `make_current`."""
        image, viewport = np.empty((height, width, 3), dtype=np.uint8), mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, scene, self.renderer)
        mujoco.mjr_readPixels(image, None, viewport, self.renderer)
        return image[::-1].copy()

    def close(self) -> None:
        self._drop()
        self._free_dropped()


class Camera:
    """Looks at a point, or follows a body at that point's height."""

    def __init__(
        self, model: mujoco.MjModel, follow: int | None = None, lookat: tuple[float, ...] = (0, 0, 0),
        distance: float = 2.6, azimuth: float = 140, elevation: float = -12,
    ) -> None:  # fmt: skip
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
        model.vis.quality.offsamples = 0  # multisampling is most of the cost where there is no GPU
        self._model, self._follow = model, follow
        self._scene, self._options = mujoco.MjvScene(model, maxgeom=2 * model.ngeom + 1000), mujoco.MjvOption()
        self._view = mujoco.MjvCamera()
        self._view.lookat, self._view.distance = lookat, distance
        self._height, self._azimuth, self._view.elevation = lookat[2], azimuth, elevation
        self._canvas, self._ground = Canvas(model), model.hfield_data.copy()

    def shoot(
        self, data: mujoco.MjData, ghost: np.ndarray | None = None, ground: float = 0.0, azimuth: float | None = None
    ) -> np.ndarray:
        """`ghost` is the qpos of a translucent copy of the body that it follows, and `ground` the height below it."""
        model, posed = self._model, mujoco.MjData(self._model)  # a copy: looking must not change the episode
        posed.qpos[:], posed.mocap_pos[:], posed.mocap_quat[:] = data.qpos, data.mocap_pos, data.mocap_quat
        mujoco.mj_forward(model, posed)
        if self._follow is not None:
            self._view.lookat = [*posed.xpos[self._follow, :2], self._height + ground]
        self._view.azimuth = self._azimuth if azimuth is None else azimuth
        self._canvas.make_current()
        self._canvas.update_meshes(model)
        if not np.array_equal(self._ground, model.hfield_data):
            self._ground = model.hfield_data.copy()
            mujoco.mjr_uploadHField(model, self._canvas.renderer, model.nhfield - 1)
        mujoco.mjv_updateScene(model, posed, self._options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        if ghost is not None:
            self._add_ghost(posed, ghost)
        return self._canvas.draw(self._scene, WIDTH, HEIGHT)

    def _add_ghost(self, posed: mujoco.MjData, qpos: np.ndarray) -> None:
        model, scene, first = self._model, self._scene, self._scene.ngeom
        posed.qpos[:] = qpos
        mujoco.mj_kinematics(model, posed)
        mujoco.mjv_addGeoms(model, posed, self._options, mujoco.MjvPerturb(), mujoco.mjtCatBit.mjCAT_DYNAMIC, scene)
        for geom in scene.geoms[first : scene.ngeom]:
            is_own = geom.objtype == mujoco.mjtObj.mjOBJ_GEOM
            is_own = is_own and model.body_rootid[model.geom_bodyid[geom.objid]] == self._follow
            geom.rgba, geom.matid, geom.transparent = (*GHOST, 0.22 * is_own), -1, 1

    def close(self) -> None:
        self._canvas.close()
