# The FR3's arm. The ready pose and limits are from Franka Robotics' franka_description, and the gains are those of
# fr3_arm_controller in its franka_ros2 (both Apache-2.0). The hand is not a joint here: it takes the `gripper` action.
format: 1
rate: 60
joints:
  fr3_joint1: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62}
  fr3_joint2: {position: -0.785398163, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62}
  fr3_joint3: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62}
  fr3_joint4: {position: -2.35619449, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62}
  fr3_joint5: {position: 0, kp: 250, kd: 10, max_effort: 12, max_speed: 5.26}
  fr3_joint6: {position: 1.570796327, kp: 150, kd: 10, max_effort: 12, max_speed: 4.18}
  fr3_joint7: {position: 0.785398163, kp: 50, kd: 5, max_effort: 12, max_speed: 5.26}
