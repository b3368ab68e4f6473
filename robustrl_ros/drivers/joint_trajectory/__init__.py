"""Any robot under ros2_control's joint_trajectory_controller."""
