format: 1
description: A DROID checkpoint behind an openpi server, such as pi05_droid.
credit: Keys and conventions from Physical Intelligence's openpi and from DROID's own controller.
robot: franka
rate: 15
backend: {name: openpi, url: "ws://localhost:8000"}
images:
  observation/exterior_image_1_left: {camera: scene, size: 224, fit: pad}
  observation/wrist_image_left: {camera: wrist, size: 224, fit: pad}
state:
  observation/joint_position: joint_position
  observation/gripper_position: gripper
prompt: prompt
# DROID calls this a joint velocity, but it is not in rad/s: 1 puts the target 0.2 rad from the joint, for one step.
action:
  space: joint
  kind: delta
  origin: measured
  clip: 1
  scale: 0.2
  # From DROID's joint and Cartesian gains, at its reset pose. A real arm's friction is not in these.
  time_constant: [0.1 s, 0.145 s, 0.1 s, 0.127 s, 0.1 s, 0.096 s, 0.118 s]
gripper: {open: 0, closed: 1}
chunks: {steps: 8, mode: sync}
