"""Seeing a run: MuJoCo's viewer, and a clip of the first episode of each condition."""

from __future__ import annotations

import contextlib
import copy
import os
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import SIGNATURE, note_growing, refuse_unsigned
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.runner import Runner

FRAME_RATE = 25


def check_watching(runner: Runner, view: bool, video: bool) -> None:
    """Refuse before the run what would fail during it."""
    if view or video:
        runner.plant.reset([0], {})
    if view and runner.plant.mujoco() is None:
        raise InputError("--view shows MuJoCo plants only; use --video")
    if view and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("--view needs a screen, and DISPLAY is not set; use --video")
    if video:
        runner.plant.render()


class Watcher:
    def __init__(self, runner: Runner, view: bool, video: Path | None) -> None:
        self.plant, self.view, self.video = runner.plant, view, video
        if video:
            refuse_unsigned(video)
            note_growing(video)
        self._viewer: Any = None
        self._writer: Generator[None, Any, None] | None = None
        self._frames, self._started = 0, 0.0

    def see(self, condition: str, episode: int, now: int) -> None:
        """Call at every step of the plant's first episode. The viewer holds a run to the pace of the wall clock."""
        if now == 0:
            self._frames, self._started = 0, time.monotonic()
        if self.view and (simulation := self.plant.mujoco()):
            self._show(*simulation)
            if self._viewer.is_running():
                time.sleep(max(self._started + now / SECOND - time.monotonic(), 0))
        while self.video and episode == 0 and self._frames * SECOND <= now * FRAME_RATE:
            self._film(f"{condition}   {now / SECOND:.1f} s")
            self._frames += 1

    def _show(self, model: Any, data: Any) -> None:
        import mujoco
        import mujoco.viewer

        if self._viewer is None:  # it gets copies, so that dragging the robot about changes no result
            self._model, self._data = copy.copy(model), mujoco.MjData(model)
            threads = set(threading.enumerate())
            self._viewer = mujoco.viewer.launch_passive(
                self._model, self._data, show_left_ui=False, show_right_ui=False
            )
            self._threads = set(threading.enumerate()) - threads
            self._viewer.cam.type, self._viewer.cam.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, 1
        if self._viewer.is_running():
            with self._viewer.lock():
                for name in ("geom_size", "geom_pos", "geom_group", "body_pos", "jnt_pos"):
                    getattr(self._model, name)[:] = getattr(model, name)
                self._data.qpos[:], self._data.mocap_pos[:] = data.qpos, data.mocap_pos
                mujoco.mj_forward(self._model, self._data)
            self._viewer.sync()

    def _film(self, caption: str) -> None:
        import imageio_ffmpeg
        from PIL import Image, ImageDraw

        image = Image.fromarray(self.plant.render())
        ImageDraw.Draw(image).text((12, 8), caption, "white", font_size=20, stroke_width=2, stroke_fill="black")
        if self._writer is None:
            self._writer = imageio_ffmpeg.write_frames(
                str(self.video), image.size, fps=FRAME_RATE, macro_block_size=2,
                output_params=["-metadata", f"comment={SIGNATURE}"],
            )  # fmt: skip
            self._writer.send(None)
        with contextlib.suppress(OSError):  # Ctrl-C reaches the encoder too, which closes the clip and leaves
            self._writer.send(np.asarray(image))

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
            for thread in self._threads:  # Python would otherwise shut GLFW down under it, and crash on the way out
                thread.join(10)
        if self._writer:
            self._writer.close()
        self.plant.close()
