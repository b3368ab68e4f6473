"""A camera's own messages, as frames of the size that the task states."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from PIL import Image

from robustrl_ros.core.pictures import placement, resized

ENCODINGS = {"rgb8": (3, "RGB"), "bgr8": (3, "BGR"), "rgba8": (4, "RGBX"), "bgra8": (4, "BGRX"), "mono8": (1, "L")}
MAX_PIXELS = 4096 * 4096
SAME_SHAPE = 0.02  # by which two ratios of width to height may differ
Size = tuple[int, int]


class Unusable(ValueError):
    """Says what is wrong with an image, and what to do about it."""


def _raw(message: Any) -> Image.Image:
    if message.encoding.lower() not in ENCODINGS:
        raise Unusable(
            f"its encoding is {message.encoding[:40]!r}, not one of {', '.join(ENCODINGS)}. Choose the camera's colour "
            "topic, or convert it with image_proc"
        )
    (channels, order), size = ENCODINGS[message.encoding.lower()], (message.width, message.height)
    if not all(size) or message.step < channels * size[0] or len(message.data) != message.step * size[1]:
        raise Unusable(f"its {len(message.data)} bytes are not a whole {size[0]}×{size[1]} image; check its driver")
    return Image.frombytes("L" if channels == 1 else "RGB", size, bytes(message.data), "raw", order, message.step)


def _compressed(message: Any) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG"))
    except (OSError, ValueError, Image.DecompressionBombError):
        picture = None
    if picture is None or picture.mode not in ("RGB", "RGBA", "L"):
        raise Unusable(f"it is {message.format[:60]!r}, not an 8-bit JPEG or PNG. Choose the camera's colour topic")
    return picture


def frame_of(message: Any, size: Size, fit: str | None) -> tuple[np.ndarray, Size]:
    """The frame, and the camera's own size. It is only scaled down, unless `fit` says what else may be done."""
    picture = _compressed(message) if hasattr(message, "format") else _raw(message)
    (width, height), wanted = picture.size, f"{size[0]}×{size[1]}"
    if width * height > MAX_PIXELS:
        raise Unusable(f"it is {width}×{height}, which is over {MAX_PIXELS:,} pixels; lower the camera's resolution")
    if fit is None and (abs(width * size[1] / (height * size[0]) - 1) > SAME_SHAPE or width < size[0]):
        raise Unusable(
            f"it is {width}×{height}, and the task's `image_size` is {wanted}. Change that, or give this camera a "
            "`fit` under `hardware.cameras`: pad, crop or stretch, as the policy's training images had"
        )
    try:
        picture.draft(
            "RGB", (2 * size[0], 2 * size[1])
        )  # a JPEG decodes several times faster at a fraction of its size
        pixels = np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError) as error:
        raise Unusable(f"it does not decode ({error}); check its driver") from None
    return resized(pixels, size, fit or "stretch"), (width, height)


def fitted_intrinsics(k: Any, own: Size, size: Size, fit: str | None) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy of the frame, from the camera's matrix."""
    (x0, y0, x1, y1), (left, top, right, bottom) = placement(own, size, fit or "stretch")
    across, down = (right - left) / (x1 - x0), (bottom - top) / (y1 - y0)
    return k[0] * across, k[4] * down, (k[2] + 0.5 - x0) * across + left - 0.5, (k[5] + 0.5 - y0) * down + top - 0.5
