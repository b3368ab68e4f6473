"""Defenses on what the cameras give."""

from __future__ import annotations

import numpy as np
from pydantic import Field, field_validator

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.pictures import mapped_levels, through_jpeg
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.defenses.base import Defense, register_defense

_LEVELS = np.arange(256.0)


class ImageDefense(Defense):
    """A subclass writes `clean`, for one image. `signals` are cameras: by default, all that the policy reads."""

    def clean(self, image: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def prepare(self, setup: Setup) -> None:
        observations = setup.interface.observations.items()
        suited = {n: s for n, s in observations if s.kind == "image" and s.shape[2] in (1, 3) and n in setup.reads}
        if not suited:
            raise InputError("the policy reads no camera")
        with within("signals"):
            self._targets = {
                name: suited[name] for name in (choose("camera", x, suited) for x in self.signals or suited)
            }

    def defend(self, name: str, images: np.ndarray) -> np.ndarray:
        return np.stack([self.clean(image) for image in images]) if name in self._targets else images

    def apply(self, frame: Frame, context: Context) -> Frame:
        return frame.with_signals({name: self.defend(name, np.asarray(frame.signals[name])) for name in self._targets})


@register_defense("jpeg")
class JpegDefense(ImageDefense):
    """Compresses each image at this `quality` (Dziugaite, Ghahramani and Roy, 2016)."""

    quality: int = Field(75, ge=1, le=100)

    def clean(self, image: np.ndarray) -> np.ndarray:
        return through_jpeg(image, self.quality)


@register_defense("bit_depth")
class BitDepth(ImageDefense):
    """Rounds each level to this many `bits` (Xu, Evans and Qi, 2018)."""

    bits: int = Field(4, ge=1, le=8)

    def clean(self, image: np.ndarray) -> np.ndarray:
        step = 255 / (2**self.bits - 1)
        return mapped_levels(image, np.rint(_LEVELS / step) * step)


@register_defense("median_filter")
class MedianFilter(ImageDefense):
    """Gives each pixel the median of the square of this `size` about it."""

    size: int = Field(3, ge=3, le=9)

    @field_validator("size")
    @classmethod
    def _odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise InputError(f"must be odd, not {size}")
        return size

    def clean(self, image: np.ndarray) -> np.ndarray:
        """A bubble sort of whole planes, as far as the middle: several times faster than a sort for each pixel."""
        reach, (height, width) = self.size // 2, image.shape[:2]
        padded = np.pad(image, ((reach, reach), (reach, reach), (0, 0)), mode="edge")
        planes = [padded[top : top + height, left : left + width] for top, left in np.ndindex(self.size, self.size)]
        for _ in range(len(planes) // 2 + 1):
            largest = planes.pop()
            for index, plane in enumerate(planes):
                planes[index], largest = np.minimum(plane, largest), np.maximum(plane, largest)
        return largest


@register_defense("exposure")
class Exposure(ImageDefense):
    """Scales each image so that its mean is this share of the range, by a factor of `max_gain` at most."""

    mean: float = Field(0.5, gt=0, lt=1)
    max_gain: float = Field(16.0, ge=1, le=255)

    def clean(self, image: np.ndarray) -> np.ndarray:
        gain = 255 * self.mean / max(image.sum() / image.size, 1e-9)
        return mapped_levels(image, _LEVELS * np.clip(gain, 1 / self.max_gain, self.max_gain))
