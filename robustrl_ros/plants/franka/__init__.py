"""The Franka Research 3 with its hand, and its tasks."""

from robustrl_ros.plants.franka import drawer, pick, reach, table  # noqa: F401 - these register the tasks
