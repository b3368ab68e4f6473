"""The settings of Unitree's robots."""

from robustrl_ros.robots.unitree import settings  # noqa: F401 - registers the driver
