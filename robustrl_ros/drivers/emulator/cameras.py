"""The scene's cameras, on the topics that a camera's driver and image_transport would give them."""

from __future__ import annotations

import array
import io
from typing import Any

import numpy as np
from PIL import Image as Picture
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from robustrl_ros.drivers.emulator.node import Outlet, StandIn
from robustrl_ros.messages import cdr
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.camera_info import pinhole_info
from robustrl_ros.plants.robot import RobotPlant

RATE = 15.0  # Hz, where the task states no `camera_rate`
QUALITY = 95  # image_transport's own default


def _raw(pixels: np.ndarray) -> Any:
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def _compressed(pixels: np.ndarray) -> Any:
    Picture.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=QUALITY)
    return CompressedImage(format="rgb8; jpeg compressed bgr8", data=array.array("B", file.getvalue()))


class CameraStreams:
    """Nothing is drawn while nobody reads."""

    def __init__(self, node: StandIn, plant: RobotPlant) -> None:
        self._simulator, self._streams, rate = plant.physics, [], plant.physics.scene.camera_rate or RATE
        for name in plant.physics.scene.cameras:
            info = pinhole_info(name, plant.interface.observations[name])
            for kind, topic, write in (
                (Image, "image_raw", _raw),
                (CompressedImage, "image_raw/compressed", _compressed),
                (CameraInfo, "camera_info", lambda _, info=info: info),
            ):
                self._streams.append(
                    (name, Outlet(node, kind, f"cameras/{name}/{topic}", 1, rate, carries=[name]), write)
                )

    def publish(self, now: int, stamp: int) -> None:
        if due := [stream for stream in self._streams if stream[1].wants(now)]:
            self._simulator.state.update(pictures := self._simulator.pictures())
            for name, outlet, write in due:
                message = write(pictures[name][0])
                message.header.frame_id, message.header.stamp = name, wire.to_time(stamp)
                outlet.send(bytes(cdr.serialise(message)))
