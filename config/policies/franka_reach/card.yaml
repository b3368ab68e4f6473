format: 1
description: Brings the tool point to a goal, with the hand pointing down.
credit: Imitates the task's scripted expert.
training_seed: 0
robot: franka
model: policy.onnx
rate: 60.0
default_pose: [0.0, -0.785398163, 0.0, -2.35619449, 0.0, 1.570796327, 0.785398163]
kp: [600.0, 600.0, 600.0, 600.0, 250.0, 150.0, 50.0]
kd: [30.0, 30.0, 30.0, 30.0, 10.0, 10.0, 5.0]
observation:
- {term: joint_position}
- {term: signal, name: goal, minus: tool_position}
- {term: signal, name: goal, minus: tool_position, clip: 0.05, scale: 20}
action: {scale: 0.05, clip: 2.5, relative: true}
