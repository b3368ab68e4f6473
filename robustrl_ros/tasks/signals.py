"""The kinds of signal that several tasks and robots have."""

from robustrl_ros.core.interface import Signal

XYZ = ("x", "y", "z")
POSITION = Signal((3,), "m", labels=XYZ, scale=0.05)
ORIENTATION = Signal((4,), "rad", "orientation", labels=("w", *XYZ), scale=0.1)
