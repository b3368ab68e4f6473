"""The Franka Research 3, under franka_ros2."""
