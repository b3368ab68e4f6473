format: 1
description: franka_vla, hardened against the blur, occlusion, light, textures, camera poses and wordings that it failed under.
credit: Fine-tuned from facebook/dinov2-small and sentence-transformers/all-MiniLM-L6-v2, which are loaded by name.
training_seed: 1
robot: franka
rate: 10.0
backend:
  name: compact
  vision: facebook/dinov2-small
  blocks: 3
  language: sentence-transformers/all-MiniLM-L6-v2
  horizon: 10
  symmetry: 4
  on_hand: [wrist]
  head: head.safetensors
  adapter: adapter
images:
  scene:
    camera: scene
    size: [112, 112]
  wrist:
    camera: wrist
    size: [112, 112]
state:
  state: [tool_position, tool_quaternion, gripper_width]
action: {space: tool, kind: delta, origin: observed}
chunks: {steps: 5, mode: async}
