"""Defenses. Importing this registers the built-in ones."""

from robustrl_ros.defenses import smoothing

__all__ = ["smoothing"]
