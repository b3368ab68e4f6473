"""Changes to a simulated scene that only its cameras notice."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.directions import Axis, direction
from robustrl_ros.shifts.images import cameras_read
from robustrl_ros.shifts.plant import PlantShift
from robustrl_ros.shifts.spec import ShiftSpec


class SceneShift(PlantShift):
    def prepare(self, setup: Setup) -> None:
        if not cameras_read(setup):
            raise NotApplicable("the policy reads no camera", "mode")
        super().prepare(setup)

    def units(self) -> tuple[str, ...]:
        return (self._parameter.unit,)

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        return values + context.severity[..., None]


@register_shift("light", "scene")
class Light(SceneShift):
    """Multiplies the strength of every light."""

    parameter = "light"
    unit = "factor"
    neutral = 1.0
    limits = (0.0, 100.0)
    test_severity = 0.5

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        return values * context.severity[..., None]


@register_shift("texture", "scene")
class Texture(SceneShift):
    """Blends the table by this share into a two-coloured pattern that is drawn each episode."""

    parameter = "texture"
    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 0.5


@register_shift("distractors", "scene")
class Distractors(SceneShift):
    """Puts this many other things on the table. They are seen, but nothing touches them."""

    parameter = "distractors"
    unit = "count"
    limits = (0.0, 40.0)
    test_severity = 4

    def check_severity(self, value: float, unit: str) -> None:
        if value % 1:
            raise InputError(f"expected a whole number, not {value:g}")

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        total = np.minimum(values + np.rint(context.severity)[..., None], self.limits[1])
        context.record("dose", total - values)
        return total


@register_shift("camera_move", "scene")
class CameraMove(SceneShift):
    """Moves a camera this far, along its own `axis` or in a direction across its view that is drawn each episode."""

    parameter = "camera_position"
    unit = "m"
    limits: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    test_severity = 0.02

    axis: Axis = "random"  # x is the image's right, y its top, and z points back

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        return [spec]

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        cameras = cameras_read(setup)
        if self.spec.param is not None:
            with within("param"):
                cameras = [choose("policy camera", self.spec.param, cameras)]
        self._rows = np.array([self._parameter.bodies.index(name) for name in cameras])

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        context.record("dose", context.severity)
        draws = self.noise(context, "way", len(self._parameter.nominal), 1, uniform=True)[:, self._rows]
        ways = np.broadcast_to(direction(self.axis, draws.reshape(-1, 1)), (draws.size, 3)).reshape(values.shape)
        return values + context.severity[..., None] * ways


@register_shift("camera_turn", "scene")
class CameraTurn(CameraMove):
    """Turns a camera by this angle, about its own `axis` or one across its view that is drawn each episode."""

    parameter = "camera_turn"
    unit = "rad"
    limits = (-np.pi, np.pi)
    test_severity = 0.05
