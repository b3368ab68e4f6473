# The G1's joints in motor order. Limits are from Unitree's g1_description (BSD-3-Clause); the rest pose and gains
# are those that Unitree's unitree_rl_lab (Apache-2.0) deploys with.
format: 1
rate: 50
joints:
  left_hip_pitch_joint: {position: -0.1, kp: 100, kd: 2, max_effort: 88, max_speed: 32}
  left_hip_roll_joint: {position: 0, kp: 100, kd: 2, max_effort: 139, max_speed: 20}
  left_hip_yaw_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 32}
  left_knee_joint: {position: 0.3, kp: 150, kd: 4, max_effort: 139, max_speed: 20}
  left_ankle_pitch_joint: {position: -0.2, kp: 40, kd: 2, max_effort: 50, max_speed: 37}
  left_ankle_roll_joint: {position: 0, kp: 40, kd: 2, max_effort: 50, max_speed: 37}
  right_hip_pitch_joint: {position: -0.1, kp: 100, kd: 2, max_effort: 88, max_speed: 32}
  right_hip_roll_joint: {position: 0, kp: 100, kd: 2, max_effort: 139, max_speed: 20}
  right_hip_yaw_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 32}
  right_knee_joint: {position: 0.3, kp: 150, kd: 4, max_effort: 139, max_speed: 20}
  right_ankle_pitch_joint: {position: -0.2, kp: 40, kd: 2, max_effort: 50, max_speed: 37}
  right_ankle_roll_joint: {position: 0, kp: 40, kd: 2, max_effort: 50, max_speed: 37}
  waist_yaw_joint: {position: 0, kp: 200, kd: 5, max_effort: 88, max_speed: 32}
  waist_roll_joint: {position: 0, kp: 200, kd: 5, max_effort: 50, max_speed: 37}
  waist_pitch_joint: {position: 0, kp: 200, kd: 5, max_effort: 50, max_speed: 37}
  left_shoulder_pitch_joint: {position: 0.3, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  left_shoulder_roll_joint: {position: 0.25, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  left_shoulder_yaw_joint: {position: 0, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  left_elbow_joint: {position: 0.97, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  left_wrist_roll_joint: {position: 0.15, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  left_wrist_pitch_joint: {position: 0, kp: 40, kd: 10, max_effort: 5, max_speed: 22}
  left_wrist_yaw_joint: {position: 0, kp: 40, kd: 10, max_effort: 5, max_speed: 22}
  right_shoulder_pitch_joint: {position: 0.3, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  right_shoulder_roll_joint: {position: -0.25, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  right_shoulder_yaw_joint: {position: 0, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  right_elbow_joint: {position: 0.97, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  right_wrist_roll_joint: {position: -0.15, kp: 40, kd: 10, max_effort: 25, max_speed: 37}
  right_wrist_pitch_joint: {position: 0, kp: 40, kd: 10, max_effort: 5, max_speed: 22}
  right_wrist_yaw_joint: {position: 0, kp: 40, kd: 10, max_effort: 5, max_speed: 22}
