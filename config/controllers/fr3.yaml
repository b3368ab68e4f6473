# For franka_ros2 on Jazzy: pass it as `controllers_yaml:=`, then spawn fr3_arm_controller. See docs/robots.md.
# It takes the place of Franka's own controllers.yaml, so it keeps that file's settings for the control loop.
# The interfaces and gains are those of franka_ros2's own fr3_arm_controller (Apache-2.0), and the simulator's.
/**:
  controller_manager:
    ros__parameters:
      update_rate: 1000
      thread_priority: 98
      overruns: {manage: false, print_warnings: false}  # Jazzy's; Humble has no such key
      joint_state_broadcaster: {type: joint_state_broadcaster/JointStateBroadcaster}
      franka_robot_state_broadcaster: {type: franka_robot_state_broadcaster/FrankaRobotStateBroadcaster}
      fr3_arm_controller: {type: joint_trajectory_controller/JointTrajectoryController}
  franka_robot_state_broadcaster:
    ros__parameters:
      convenience_publish_rate: 1000
  fr3_arm_controller:
    ros__parameters:
      joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
      command_interfaces: [effort]  # stepped positions would break the robot's jerk limit
      state_interfaces: [position, velocity]
      interpolate_from_desired_state: true  # on Humble, write `open_loop_control: true` in its place
      allow_partial_joints_goal: false
      gains:
        fr3_joint1: {p: 600.0, d: 30.0, i: 0.0}
        fr3_joint2: {p: 600.0, d: 30.0, i: 0.0}
        fr3_joint3: {p: 600.0, d: 30.0, i: 0.0}
        fr3_joint4: {p: 600.0, d: 30.0, i: 0.0}
        fr3_joint5: {p: 250.0, d: 10.0, i: 0.0}
        fr3_joint6: {p: 150.0, d: 10.0, i: 0.0}
        fr3_joint7: {p: 50.0, d: 5.0, i: 0.0}
