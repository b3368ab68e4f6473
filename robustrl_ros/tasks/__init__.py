"""What a robot is asked to do. Importing this registers the built-in tasks."""

from robustrl_ros.tasks import drawer, excite, pick, pose, reach, scene, table, track, walk  # noqa: F401
