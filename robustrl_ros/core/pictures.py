"""Images as the harness holds them: uint8, of shape (height, width, channels), RGB, top row first."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import BeforeValidator, Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import one_of

SMALLEST, LARGEST = 8, 2048  # px along a side
Box = tuple[int, int, int, int]  # left, top, right, bottom


def _size(typed: Any) -> tuple[int, int]:
    sides = list(typed) if isinstance(typed, list | tuple) else re.split(r"\s*[x×]\s*", str(typed).lower().strip())
    texts = [str(side).removesuffix("px").strip().removesuffix(".0") for side in sides]
    if len(texts) not in (1, 2) or not all(text.isdecimal() and SMALLEST <= int(text[:9]) <= LARGEST for text in texts):
        raise InputError(f"expected a side or [width, height], of {SMALLEST} to {LARGEST} px, not {str(typed)[:80]!r}")
    return int(texts[0]), int(texts[-1])


Size = Annotated[tuple[int, int], BeforeValidator(_size)]
"""A field of width and height: `224`, `[320, 240]` or `320x240`."""

Fit = Annotated[str, one_of("fit", "pad", "crop", "stretch")]
Instruction = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


def through_pillow(image: np.ndarray, change: Callable[[Image.Image], Image.Image]) -> np.ndarray:
    changed = np.asarray(change(Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)))
    return changed.reshape(*changed.shape[:2], -1)


def placement(old: tuple[int, int], new: tuple[int, int], fit: str) -> tuple[Box, Box]:
    """Which part of an image of size `old` goes to which part of one of size `new`."""

    def centred(shape: tuple[int, int], within: tuple[int, int]) -> Box:
        ratio = max(shape[0] / within[0], shape[1] / within[1])
        width, height = (max(int(side / ratio + 1e-9), 1) for side in shape)
        left, top = (within[0] - width) // 2, (within[1] - height) // 2
        return left, top, left + width, top + height

    return centred(new, old) if fit == "crop" else (0, 0, *old), centred(old, new) if fit == "pad" else (0, 0, *new)


def resized(image: np.ndarray, size: tuple[int, int], fit: str) -> np.ndarray:
    """Bilinear. `pad` adds black bars, and `crop` keeps the middle."""
    if image.shape[1::-1] == size:
        return image
    (x0, y0, x1, y1), (left, top, right, bottom) = placement((image.shape[1], image.shape[0]), size, fit)
    fitted = np.zeros((size[1], size[0], image.shape[2]), dtype=np.uint8)
    fitted[top:bottom, left:right] = through_pillow(
        image[y0:y1, x0:x1], lambda picture: picture.resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    )
    return fitted


def through_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    def compress(picture: Image.Image) -> Image.Image:
        file = io.BytesIO()
        picture.save(file, "JPEG", quality=quality)
        return Image.open(file)

    return through_pillow(image, compress)


def mapped_levels(image: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give each of the 256 levels a new value: `levels` is (256,), or (channels, 256). It rounds and clips them."""
    table = np.broadcast_to(np.clip(np.rint(levels), 0, 255).astype(int), (image.shape[2], 256)).ravel().tolist()
    return through_pillow(image, lambda picture: picture.point(table))
