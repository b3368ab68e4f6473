"""Gaps between training and deployment. Importing this registers the built-in ones."""

from robustrl_ros.shifts import (
    actuators,
    camera_timing,
    chunk_timing,
    disturbances,
    dynamics,
    estimate,
    goal_opposition,
    handover,
    images,
    language,
    latency,
    layout,
    links,
    motors,
    noise,
    scene,
    sensors,
    terrain,
)

__all__ = ["actuators", "disturbances", "dynamics", "goal_opposition", "latency", "links", "noise", "sensors"]
__all__ += ["camera_timing", "estimate", "handover", "images", "language", "layout", "motors", "scene", "terrain"]
__all__ += ["chunk_timing"]
