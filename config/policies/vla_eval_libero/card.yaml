format: 1
description: A LIBERO checkpoint behind one of vla-eval's model servers, such as π0.5, OpenVLA or SmolVLA.
credit: Keys and conventions from vla-eval, and from LIBERO and robosuite.
robot: franka
rate: 20
backend: {name: vla-eval, url: "ws://localhost:8000"}
images:  # vla-eval turns robosuite's frames by half a turn, which leaves them upright and mirrored
  agentview: {camera: scene, size: 256, mirror: true}
  wrist: {camera: wrist, size: 256, mirror: true}
state:
  states: [tool_position, tool_axis_angle, fingers]
action:
  space: tool
  kind: delta
  origin: measured
  clip: 1
  scale: [0.05, 0.05, 0.05, 0.5, 0.5, 0.5]
  time_constant: 0.21 s  # of LIBERO's controller
gripper: {open: -1, closed: 1}
world: {position: [-0.66, 0, 0.912]}  # in its table and kitchen scenes. On the floor, as in libero_object: [-0.6, 0, 0]
chunks: {steps: 1, mode: sync}  # the server keeps the chunk
