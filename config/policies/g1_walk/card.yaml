format: 1
description: Walks at a commanded velocity, from only what a real G1 reports.
credit: Imitates the G1 velocity policy of Unitree's unitree_rl_lab (Apache-2.0), and has its pose and gains.
training_seed: 0
robot: g1
model: policy.onnx
rate: 50.0
default_pose: [-0.1, 0.0, 0.0, 0.3, -0.2, 0.0, -0.1, 0.0, 0.0, 0.3, -0.2, 0.0, 0.0, 0.0, 0.0, 0.3, 0.25, 0.0, 0.97,
  0.15, 0.0, 0.0, 0.3, -0.25, 0.0, 0.97, -0.15, 0.0, 0.0]
kp: [100.0, 100.0, 100.0, 150.0, 40.0, 40.0, 100.0, 100.0, 100.0, 150.0, 40.0, 40.0, 200.0, 200.0, 200.0, 40.0,
  40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0, 40.0]
kd: [2.0, 2.0, 2.0, 4.0, 2.0, 2.0, 2.0, 2.0, 2.0, 4.0, 2.0, 2.0, 5.0, 5.0, 5.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0,
  10.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0]
observation:
- {term: base_angular_velocity, history: 5}
- {term: projected_gravity, history: 5}
- {term: command}
- {term: joint_position, history: 5}
- {term: joint_velocity, history: 5}
- {term: last_action, history: 5}
action: {scale: 0.25}
