"""Defenses. Importing this registers the built-in ones."""

from robustrl_ros.defenses import detector, filters, images, randomised, ranges, smoothing, timing

__all__ = ["detector", "filters", "images", "randomised", "ranges", "smoothing", "timing"]
