"""The messages of ros2_control, through which many arms are driven."""
