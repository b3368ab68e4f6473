"""Gaps between training and deployment. Importing this registers the built-in ones."""

from robustrl_ros.shifts import actuators, disturbances, dynamics, latency, links, noise, sensors
from robustrl_ros.shifts import camera_timing, images, language, scene

__all__ = ["actuators", "disturbances", "dynamics", "latency", "links", "noise", "sensors"]
__all__ += ["camera_timing", "images", "language", "scene"]
