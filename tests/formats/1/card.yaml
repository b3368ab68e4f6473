format: 1
description: Bends the knees in proportion to the pitch.
credit: Written for this test.
training_seed: 3
robot: g1
model: policy.onnx
rate: 50
joints: [left_knee_joint, right_knee]
default_pose: 0.3
kp: [150, 150]
kd: 4
held: {waist_yaw_joint: {position: 0.1, kp: 100, kd: 2}}
observation:
  - {term: projected_gravity, scale: 2, clip: 1}
  - {term: joint_position, history: 2}
  - {term: clock, function: sin, frequency: 1.5, offsets: [0]}
action: {scale: 0.25, clip: [-1, 1]}
