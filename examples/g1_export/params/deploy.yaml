# The tutorial's export. No trainer wrote this folder: the network is the bundled g1_walk, and this file restates its
# card (config/policies/g1_walk/card.yaml) in the format of unitree_rl_lab. The two give the same actions.
step_dt: 0.02
# The network's joint i is motor joint_ids_map[i]. A real trainer's order usually differs from the motors' order.
joint_ids_map: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28]
stiffness: [
  100, 100, 100, 150, 40, 40,  # left leg
  100, 100, 100, 150, 40, 40,  # right leg
  200, 200, 200,  # waist
  40, 40, 40, 40, 40, 40, 40,  # left arm
  40, 40, 40, 40, 40, 40, 40]  # right arm
damping: [
  2, 2, 2, 4, 2, 2,
  2, 2, 2, 4, 2, 2,
  5, 5, 5,
  10, 10, 10, 10, 10, 10, 10,
  10, 10, 10, 10, 10, 10, 10]
default_joint_pos: &pose [
  -0.1, 0, 0, 0.3, -0.2, 0,
  -0.1, 0, 0, 0.3, -0.2, 0,
  0, 0, 0,
  0.3, 0.25, 0, 0.97, 0.15, 0, 0,
  0.3, -0.25, 0, 0.97, -0.15, 0, 0]
actions:
  JointPositionAction: {scale: [0.25], offset: *pose}
observations:
  base_ang_vel: {params: {}, scale: [1], history_length: 5}
  projected_gravity: {params: {}, scale: [1], history_length: 5}
  velocity_commands: {params: {command_name: base_velocity}, scale: [1], history_length: 1}
  joint_pos_rel: {params: {}, scale: [1], history_length: 5}
  joint_vel_rel: {params: {}, scale: [1], history_length: 5}
  last_action: {params: {}, scale: [1], history_length: 5}
