"""The options of a task whose policy may see through the robot's cameras, or through those of the user's scene."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.interface import Signal, camera_signal
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.pictures import Size
from robustrl_ros.core.units import measured_in
from robustrl_ros.simulators.base import Scene
from robustrl_ros.tasks.base import Task
from robustrl_ros.tasks.signals import RESERVED


class WithCameras(Task):
    cameras: Annotated[list[str], one_or_many, Field(max_length=8)] | None = None  # those of a VLA's card
    image_size: Size | None = None  # the card's, or 224 px square
    camera_rate: Annotated[float, measured_in("Hz"), Field(ge=0.1)] | None = None  # the policy's

    def _views(self) -> dict[str, float | None]:
        """Each camera that there is, with its vertical field of view."""
        views: dict[str, float | None] = {name: math.radians(x.field_of_view) for name, x in self.robot.cameras.items()}
        file = self.user_scene.file if self.user_scene else None
        return views | ({name: file.field_of_view(name) for name in file.cameras} if file else {})

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        if self.cameras is None:
            with within("task_options"):
                self.cameras = [name for name in self._views() if name in cameras]
        self.image_size = self.image_size or max(cameras.values(), default=None)

    def has_cameras(self) -> bool:
        return bool(self.cameras)

    def camera_sizes(self) -> dict[str, tuple[int, int]]:
        with within("cameras"):
            self.cameras = self.cameras and [choose("camera", typed, self._views()) for typed in self.cameras]
            for name in self.cameras or ():
                if name in RESERVED or not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
                    raise InputError(f"{name!r} cannot name a signal and its topic; rename the camera")
        return dict.fromkeys(self.cameras or (), self.image_size or (224, 224))

    def with_cameras(self, scene: Scene) -> Scene:
        if not self.cameras and self.camera_rate:
            raise InputError(f"there are no `cameras`; choose from {', '.join(self._views())}", "camera_rate")
        return dataclasses.replace(scene, cameras=self.camera_sizes(), camera_rate=self.camera_rate)

    def images(self) -> dict[str, Signal]:
        return {name: camera_signal(*size, self._views()[name]) for name, size in self.camera_sizes().items()}
