"""What happens to a picture between the lens and the policy."""

from __future__ import annotations

import functools
import statistics
from typing import Any, ClassVar

import numpy as np
from PIL import ImageFilter

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import choose, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.pictures import mapped_levels, through_jpeg, through_pillow
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.shifts.base import NotApplicable, Shift, register_shift

_LEVELS = np.arange(256.0)


def cameras_among(interface: Interface, reads: frozenset[str]) -> list[str]:
    observations = interface.observations.items()
    return [name for name, s in observations if s.kind == "image" and s.shape[2] in (1, 3) and name in reads]


def cameras_read(setup: Setup) -> list[str]:
    return cameras_among(setup.interface, setup.reads)


def pixel_change(before: np.ndarray, after: np.ndarray) -> float:
    """The root mean square, as a share of the range."""
    change = np.subtract(after, before, dtype=np.int16).astype(np.int32).ravel()
    return float(np.sqrt(np.square(change, out=change).sum(dtype=np.int64) / change.size) / 255)


class CameraShift(Shift):
    """It acts on the camera that `param` names, or on all that the policy reads."""

    reports = ("dose", "pixel_change")
    si_unit: ClassVar[str] = "ratio"

    _cameras: list[str]

    def prepare(self, setup: Setup) -> None:
        self._cameras = cameras_read(setup)
        if not self._cameras:
            raise NotApplicable("the policy reads no camera", "mode")
        if self.spec.param is not None:
            with within("param"):
                self._cameras = [choose("policy camera", self.spec.param, self._cameras)]

    def units(self) -> tuple[str, ...]:
        return (self.si_unit,)

    def deliver(self, frame: Frame, images: dict[str, np.ndarray], context: Context) -> Frame:
        for name, shifted in images.items():
            context.record("pixel_change", np.array(list(map(pixel_change, frame.signals[name], shifted))))
        return frame.with_signals(images)


class ImageShift(CameraShift):
    """A subclass writes `alter`, for one image. It is never called at the neutral severity."""

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return severity

    def apply(self, frame: Frame, context: Context) -> Frame:
        images, severities, neutral = {}, context.severity[:, 0].tolist(), self.strength.neutral
        for name in self._cameras:
            seeds, clean = ((self.noise(context, name, uniform=True) + 1) * 2**52).astype(int), frame.signals[name]
            shifted = images[name] = np.stack(
                [
                    image if severity == neutral else self.alter(image, severity, np.random.default_rng(seed))
                    for image, severity, seed in zip(clean, severities, seeds, strict=True)
                ]
            )
            context.record("dose", np.array(list(map(self.dose, clean, shifted, severities))))
        return self.deliver(frame, images, context)


@register_shift("blur", "image")
class Blur(ImageShift):
    """Gaussian blur with this deviation, in the camera's pixels."""

    unit = si_unit = "px"
    limits = (0.0, 200.0)
    test_severity = 2

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        return through_pillow(image, lambda picture: picture.filter(ImageFilter.GaussianBlur(severity)))


@register_shift("motion_blur", "image")
class MotionBlur(ImageShift):
    """A smear of this length, in a direction that is drawn."""

    unit = si_unit = "px"
    limits = (0.0, 200.0)
    test_severity = 6
    random_itself = True

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        angle, reach, (height, width) = random.uniform(0, np.pi), int(severity / 2) + 1, image.shape[:2]
        along = np.linspace(-severity / 2, severity / 2, int(severity) + 2)
        corners = np.rint(along[:, None] * (np.sin(angle), np.cos(angle))).astype(int) + reach
        padded = np.pad(image, ((reach, reach), (reach, reach), (0, 0)), mode="edge").astype(np.uint16)
        total = np.full(image.shape, len(along) // 2, dtype=np.uint16)
        for top, left in corners.tolist():
            total += padded[top : top + height, left : left + width]
        return (total // len(along)).astype(np.uint8)


@register_shift("brightness", "image")
class Brightness(ImageShift):
    """Multiplies every level. At 0 the camera is blank."""

    unit = si_unit = "factor"
    neutral = 1.0
    limits = (0.0, 255.0)
    test_severity = 0.5

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        return mapped_levels(image, _LEVELS * severity)

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return float(after.sum() / total) if (total := before.sum()) else 1.0


@register_shift("contrast", "image")
class Contrast(Brightness):
    """Multiplies every level's distance from the image's mean."""

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        mean = image.sum() / image.size
        return mapped_levels(image, mean + (_LEVELS - mean) * severity)

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return float(after[::4].std() / spread) if (spread := before[::4].std()) else 1.0


@register_shift("colour", "image")
class Colour(ImageShift):
    """Turns every hue by this angle: at 120 deg red is green, and green is blue."""

    unit = si_unit = "rad"
    limits = (-np.pi, np.pi)
    test_severity = "30 deg"

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if any(setup.interface.observations[name].shape[2] == 1 for name in self._cameras):
            raise NotApplicable("a grey image has no colour", "mode")

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        turn = rotations.to_body(rotations.from_vector(np.full(3, severity / 3**0.5)), np.eye(3))
        matrix = tuple(np.pad(turn, ((0, 0), (0, 1))).ravel().tolist())
        return through_pillow(image, lambda picture: picture.convert("RGB", matrix))


@functools.cache
def _normal_quantiles() -> np.ndarray:
    return np.array([statistics.NormalDist().inv_cdf((index + 0.5) / 4096) for index in range(4096)])


@register_shift("noise", "image")
class PixelNoise(ImageShift):
    """Gaussian noise on each level, with this deviation as a share of the range."""

    unit = "share"
    limits = (0.0, 1.0)
    random_itself = True
    resample = "per_step"

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        steps = np.rint(255 * severity * _normal_quantiles()).astype(np.int16)  # a table is five times faster to draw
        noisy = steps.take(random.integers(len(steps), size=image.shape, dtype=np.uint16)) + image
        return noisy.clip(0, 255).astype(np.uint8)

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return pixel_change(before, after)


@register_shift("jpeg", "image")
class Jpeg(ImageShift):
    """JPEG at a quality of 100 less this."""

    unit, si_unit = "quality lost", ""
    limits = (0.0, 99.0)
    test_severity: ClassVar[Any] = 80

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        return through_jpeg(image, 100 - round(severity))

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return round(severity)


def box(shape: tuple[int, ...], share: float, place: np.ndarray) -> tuple[slice, slice]:
    """Of an image's own proportions and this share of its area. `place` is two numbers from 0 to 1."""
    sides = [(side, round(side * share**0.5)) for side in shape[:2]]
    starts = [min(int(at * (side - own + 1)), side - own) for (side, own), at in zip(sides, place, strict=True)]
    return slice(starts[0], starts[0] + sides[0][1]), slice(starts[1], starts[1] + sides[1][1])


@register_shift("occlusion", "image")
class Occlusion(ImageShift):
    """A black box over this share of the image, at a place that is drawn."""

    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 0.2
    random_itself = True

    def alter(self, image: np.ndarray, severity: float, random: np.random.Generator) -> np.ndarray:
        covered = image.copy()
        covered[box(image.shape, severity, random.random(2))] = 0
        return covered

    def dose(self, before: np.ndarray, after: np.ndarray, severity: float) -> float:
        return before[box(before.shape, severity, np.zeros(2))].size / before.size
