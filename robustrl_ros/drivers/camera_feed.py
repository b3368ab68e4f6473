"""One of the user's cameras. Its frames are decoded on a thread, so that none holds up the bridge's watchdogs."""

from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from robustrl_ros.core.interface import Signal
from robustrl_ros.drivers.camera_messages import Size, Unusable, fitted_intrinsics, frame_of
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.messages.cdr import stamp_in
from robustrl_ros.nodes.camera_info import camera_info
from robustrl_ros.robots.hardware import CameraTopic, Hardware

COMPRESSED = "/compressed"
FROZEN_AFTER = 30  # messages in a row with one stamp


class CameraFeed:
    def __init__(self, node: Node, hardware: Hardware, name: str, signal: Signal, dt: float) -> None:
        own = hardware.camera_topics().get(name, CameraTopic())
        topic = hardware.topic(own.topic or f"cameras/{name}/image_raw")
        beside = topic.removesuffix(COMPRESSED).rpartition("/")[0] + "/camera_info"
        self.name, self._size, self._fit, self._gap = name, (signal.shape[1], signal.shape[0]), own.fit, dt / 3
        self.inbox = Inbox(node, CompressedImage if topic.endswith(COMPRESSED) else Image, topic)
        self.inbox.advice = f". Start the camera {name}, or give its topic as `hardware.camera_topics().{name}`"
        self._calibration = Inbox(node, CameraInfo, hardware.topic(own.info) if own.info else beside)
        self.frame, self.info = np.zeros(signal.shape, np.uint8), camera_info(name, *self._size, (0, 0, 0, 0))
        self.flaw = "no frame of it has been read yet"
        self._worker, self._begun, self._stamp, self._repeats = ThreadPoolExecutor(1), 0.0, 0, 0
        self._decoding: Future[tuple[np.ndarray, Size]] | None = None
        self._newest: bytes | None = None

    def poll(self) -> None:
        for data in self.inbox.take():
            self._newest, stamp = data, stamp_in(data)
            self._stamp, self._repeats = stamp, (self._repeats + 1) * (stamp == self._stamp != 0)
        if self._decoding and self._decoding.done():
            try:
                (self.frame, own), self.flaw = self._decoding.result(), ""
                self._calibrate(self._calibration.newest(), own)
            except Unusable as flaw:
                self.flaw = str(flaw)
            self._decoding = None
        if self._repeats >= FROZEN_AFTER:
            self.flaw = f"its last {FROZEN_AFTER} frames have one stamp; restart its driver"
        if self._newest and not self._decoding and time.monotonic() - self._begun > self._gap:
            self._decoding = self._worker.submit(self._decode, self._newest)
            self._newest, self._begun = None, time.monotonic()

    def _decode(self, data: bytes) -> tuple[np.ndarray, Size]:
        return frame_of(deserialize_message(data, self.inbox.type), self._size, self._fit)

    def _calibrate(self, info: Any, own: Size) -> None:
        """A calibration that is of another size than the images is not theirs."""
        if info and (info.width, info.height) == own:
            k = fitted_intrinsics(info.k, own, self._size, self._fit)
            self.info = camera_info(self.name, *self._size, k, (info.distortion_model, info.d))
