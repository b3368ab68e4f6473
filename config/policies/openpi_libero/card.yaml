format: 1
description: A LIBERO checkpoint behind an openpi server, such as pi05_libero.
credit: Keys and conventions from Physical Intelligence's openpi, and from LIBERO and robosuite.
robot: franka
rate: 20
backend: {name: openpi, url: "ws://localhost:8000"}
# It was trained on robosuite's frames, which are upside down, turned by half a turn. That is an upright frame, mirrored.
images:
  observation/image: {camera: scene, size: 224, fit: pad, mirror: true}
  observation/wrist_image: {camera: wrist, size: 224, fit: pad, mirror: true}
state:
  observation/state: [tool_position, tool_axis_angle, fingers]
prompt: prompt
action:
  space: tool
  kind: delta
  origin: measured
  clip: 1
  scale: [0.05, 0.05, 0.05, 0.5, 0.5, 0.5]
  # LIBERO's hand covers about a fifth of a delta in a step: 0.2 for ten steps moves it 20 mm, or turns it 0.21 rad.
  time_constant: 0.21 s
gripper: {open: -1, closed: 1}
world: {position: [-0.66, 0, 0.912]}  # in its table and kitchen scenes. On the floor, as in libero_object: [-0.6, 0, 0]
chunks: {steps: 5, mode: sync}
