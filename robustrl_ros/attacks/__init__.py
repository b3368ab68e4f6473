"""Attacks. Importing this registers the built-in ones."""

from robustrl_ros.attacks import blackbox, first_order, learned, pixels, shift, steering

__all__ = ["blackbox", "first_order", "learned", "pixels", "shift", "steering"]
