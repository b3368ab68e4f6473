"""The settings of Franka Robotics' arms."""

from robustrl_ros.robots.franka import settings  # noqa: F401 - registers the driver
