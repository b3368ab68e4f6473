"""The safety gate and its limits. Nothing here knows of ROS."""
