"""The `CameraInfo` beside each image that a plant publishes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sensor_msgs.msg import CameraInfo

from robustrl_ros.core.interface import Signal
from robustrl_ros.nodes import wire


def info_topics(signals: Mapping[str, Signal]) -> dict[str, str]:
    """By camera, under its edge."""
    homes = {name: wire.parts_of({name: signal})[0] for name, signal in signals.items() if signal.kind == "image"}
    return {name: f"{home}/camera_info" for name, home in homes.items() if home.startswith("image/")}


def camera_info(name: str, width: int, height: int, k: tuple[float, float, float, float], d: Any = None) -> Any:
    """`k` is fx, fy, cx and cy, all zero for a camera that is not calibrated. `d` is a model and its coefficients."""
    (fx, fy, cx, cy), info = map(float, k), CameraInfo(width=width, height=height)
    info.header.frame_id = name
    if fx:
        info.distortion_model, info.d = d or ("plumb_bob", [0.0] * 5)
        info.k, info.r = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
        info.p = [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return info


def pinhole_info(name: str, signal: Signal) -> Any:
    height, width = signal.shape[:2]
    return camera_info(name, width, height, (signal.focal, signal.focal, (width - 1) / 2, (height - 1) / 2))
