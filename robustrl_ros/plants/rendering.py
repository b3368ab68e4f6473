"""Pictures of a MuJoCo simulation, with or without a screen."""

from __future__ import annotations

import importlib
import os
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError

WIDTH, HEIGHT = 640, 480


def gl_context() -> Any:
    """MuJoCo picks its GL back end when it is imported, which is before we know that a picture is wanted."""
    backend = os.environ.get("MUJOCO_GL", "").lower() or ("glfw" if os.environ.get("DISPLAY") else "egl")
    try:
        context = importlib.import_module(f"mujoco.{backend}").GLContext(WIDTH, HEIGHT)
        context.make_current()
    except Exception as error:
        raise InputError(
            f"cannot render with {backend} ({error}). Install libegl1 and libgl1-mesa-dri, or install libosmesa6 "
            "and set MUJOCO_GL=osmesa"
        ) from None
    return context


class Camera:
    """Follows a body, or looks at a point."""

    def __init__(
        self, model: mujoco.MjModel, follow: int | None = None, lookat: tuple[float, float, float] = (0, 0, 0),
        distance: float = 2.6, azimuth: float = 140, elevation: float = -12,
    ) -> None:  # fmt: skip
        self._gl = gl_context()
        model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
        model.vis.quality.offsamples = 0  # multisampling is most of the cost where there is no GPU
        self._model, self._follow = model, follow
        self._scene, self._options = mujoco.MjvScene(model, maxgeom=model.ngeom + 1000), mujoco.MjvOption()
        self._view = mujoco.MjvCamera()
        self._view.lookat, self._view.distance = lookat, distance
        self._view.azimuth, self._view.elevation = azimuth, elevation
        self._renderer = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        self._ground = model.hfield_data.copy()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._renderer)

    def shoot(self, data: mujoco.MjData) -> np.ndarray:
        model, posed = self._model, mujoco.MjData(self._model)  # a copy: looking must not change the episode
        posed.qpos[:], posed.mocap_pos[:] = data.qpos, data.mocap_pos
        mujoco.mj_forward(model, posed)
        if self._follow is not None:
            self._view.lookat = [*posed.xpos[self._follow, :2], 0.65]
        self._gl.make_current()
        if not np.array_equal(self._ground, model.hfield_data):
            self._ground = model.hfield_data.copy()
            mujoco.mjr_uploadHField(model, self._renderer, model.nhfield - 1)
        mujoco.mjv_updateScene(model, posed, self._options, None, self._view, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        image, viewport = np.empty((HEIGHT, WIDTH, 3), dtype=np.uint8), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        mujoco.mjr_render(viewport, self._scene, self._renderer)
        mujoco.mjr_readPixels(image, None, viewport, self._renderer)
        return image[::-1].copy()

    def close(self) -> None:
        self._gl.make_current()
        self._renderer.free()
        self._gl.free()
