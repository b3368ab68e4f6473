format: 1
description: franka_drawer, fine-tuned by ppo for 230,400 steps
training_seed: 1
credit: Imitates the task's scripted expert.
robot: franka
model: policy.onnx
rate: 60.0
joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
default_pose: [0.0, -0.785398163, 0.0, -2.35619449, 0.0, 1.570796327, 0.785398163]
kp: [600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0]
kd: [30.0, 30.0, 30.0, 30.0, 10.0, 10.0, 5.0]
observation:
- {term: joint_position}
- {term: signal, name: handle_position, minus: tool_position}
- {term: signal, name: handle_position, minus: tool_position, clip: 0.05, scale: 20}
- {term: signal, name: gripper_width}
- {term: signal, name: drawer_opening}
action:
  scale: [0.05]
  clip: [-2.5, 2.5]
  relative: true
  gripper: {binary: true}
