# The G1 with 23 joints, in motor order. It lacks the waist's roll and pitch, and the wrists' pitch and yaw.
# The rest pose and gains are the 29-joint G1's, but for the arms' damping. Each limit is the lowest that Unitree's
# g1_description (BSD-3-Clause) gives for such a robot. The simulated motors' limits are in its model.
format: 1
model: ../../sim/g1_23dof/g1_23dof.xml
efforts_from_model: true
rate: 50
joints:
  left_hip_pitch_joint: {position: -0.1, kp: 100, kd: 2, max_effort: 88, max_speed: 20, range: [-2.5307, 2.8798]}
  left_hip_roll_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 20, range: [-0.5236, 2.9671]}
  left_hip_yaw_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 32, range: [-2.7576, 2.7576]}
  left_knee_joint: {position: 0.3, kp: 150, kd: 4, max_effort: 139, max_speed: 20, range: [-0.087267, 2.8798]}
  left_ankle_pitch_joint: {position: -0.2, kp: 40, kd: 2, max_effort: 35, max_speed: 30, range: [-0.87267, 0.5236]}
  left_ankle_roll_joint: {position: 0, kp: 40, kd: 2, max_effort: 35, max_speed: 30, range: [-0.2618, 0.2618]}
  right_hip_pitch_joint: {position: -0.1, kp: 100, kd: 2, max_effort: 88, max_speed: 20, range: [-2.5307, 2.8798]}
  right_hip_roll_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 20, range: [-2.9671, 0.5236]}
  right_hip_yaw_joint: {position: 0, kp: 100, kd: 2, max_effort: 88, max_speed: 32, range: [-2.7576, 2.7576]}
  right_knee_joint: {position: 0.3, kp: 150, kd: 4, max_effort: 139, max_speed: 20, range: [-0.087267, 2.8798]}
  right_ankle_pitch_joint: {position: -0.2, kp: 40, kd: 2, max_effort: 35, max_speed: 30, range: [-0.87267, 0.5236]}
  right_ankle_roll_joint: {position: 0, kp: 40, kd: 2, max_effort: 35, max_speed: 30, range: [-0.2618, 0.2618]}
  waist_yaw_joint: {position: 0, kp: 200, kd: 5, max_effort: 88, max_speed: 32, range: [-2.618, 2.618]}
  left_shoulder_pitch_joint: {position: 0.3, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-3.0892, 2.6704]}
  left_shoulder_roll_joint: {position: 0.25, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-1.5882, 2.2515]}
  left_shoulder_yaw_joint: {position: 0, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-2.618, 2.618]}
  left_elbow_joint: {position: 0.97, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-1.0472, 2.0944]}
  left_wrist_roll_joint: {position: 0.15, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-1.97222, 1.97222]}
  right_shoulder_pitch_joint: {position: 0.3, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-3.0892, 2.6704]}
  right_shoulder_roll_joint: {position: -0.25, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-2.2515, 1.5882]}
  right_shoulder_yaw_joint: {position: 0, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-2.618, 2.618]}
  right_elbow_joint: {position: 0.97, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-1.0472, 2.0944]}
  right_wrist_roll_joint: {position: -0.15, kp: 40, kd: 1, max_effort: 25, max_speed: 37, range: [-1.97222, 1.97222]}
groups:
  legs: ["*_hip_*", "*_knee", "*_ankle_*"]
  waist: waist_*
  arms: ["*_shoulder_*", "*_elbow", "*_wrist_*"]
# Unitree's test results, from unitree_rl_lab's unitree_actuators.py. The thermal keys keep our assumed defaults.
motors:
  N7520-14.3:
    {joints: ["*_hip_pitch", "*_hip_yaw", waist_yaw],
     peak: 71, braking: 83.3, corner_speed: 22.63, no_load_speed: 35.52, dry_friction: 1.6, damping: 0.16}
  N7520-22.5:
    {joints: ["*_hip_roll", "*_knee"],
     peak: 111, braking: 131, corner_speed: 14.5, no_load_speed: 22.7, dry_friction: 2.4, damping: 0.24}
  N5020-16:
    {joints: ["*_shoulder_*", "*_elbow", "*_wrist_roll"],
     peak: 24.8, braking: 31.9, corner_speed: 30.86, no_load_speed: 40.13, dry_friction: 0.6, damping: 0.06}
  N5020-16 linkage:
    {joints: "*_ankle_*", count: 2,
     peak: 24.8, braking: 31.9, corner_speed: 30.86, no_load_speed: 40.13, dry_friction: 0.6, damping: 0.06}
battery: {full: 54.6, capacity: 9, empty: 39, resistance: 0.15}  # the first two are Unitree's, and the rest assumed
cost_joints: [legs, waist]
trunk: torso_link
floating: true
imu: [0.04525, 0, -0.08339]
feet: [left_ankle_roll_link, right_ankle_roll_link]
fall: {height: 0.5 m}
solid: [pelvis, torso_link, left_hip_roll_link, left_hip_yaw_link, left_knee_link, left_shoulder_yaw_link,
  left_elbow_link, left_wrist_roll_rubber_hand, right_hip_roll_link, right_hip_yaw_link, right_knee_link,
  right_shoulder_yaw_link, right_elbow_link, right_wrist_roll_rubber_hand]
tracked: [pelvis, left_hip_roll_link, left_knee_link, left_ankle_roll_link, right_hip_roll_link, right_knee_link,
  right_ankle_roll_link, torso_link, left_shoulder_roll_link, left_elbow_link, left_wrist_roll_rubber_hand,
  right_shoulder_roll_link, right_elbow_link, right_wrist_roll_rubber_hand]  # BeyondMimic's
levels: g1
examples: {task: walk, harden: harden_g1}
hardware: {driver: unitree_g1, state_topic: lowstate, command_topic: lowcmd}
safety:
  max_step: 0.75 rad
  overreach: 1 rad  # a walking policy asks an ankle for torque with a target beyond its stop
  max_speed: 60 %
  max_kp: 500
  max_kd: 20
  caps:
    obs_delay: 60 ms
    action_delay: 60 ms
    joint_position: 0.05 rad
    joint_velocity: 1 rad/s
    orientation: 0.1 rad
    angular_velocity: 0.3 rad/s
    linear_velocity: 0.3 m/s
    joint_target: 0.05 rad
