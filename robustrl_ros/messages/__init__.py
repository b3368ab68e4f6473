"""Serialised ROS 2 messages, and the makers' message layouts. Nothing here imports rclpy."""
