format: 1
description: What hardening gains a VLA, under kinds of shift that `margins` has no axis for, so training never saw them.
task: franka/pick
policies:
  franka_vla: franka_vla
  franka_vla_robust: {checkpoints: franka_vla_robust, base: franka_vla}
shifts:
  - {name: noise, channel: image, mode: noise, severity: 0.25}
  - {name: motion_blur, channel: image, mode: motion_blur, severity: 24 px}
  - {name: jpeg, channel: image, mode: jpeg, severity: 95}
  - {name: contrast, channel: image, mode: contrast, severity: 0.1}
  - {name: distractors, channel: scene, mode: distractors, severity: 20}
episodes: 100
batch: 20
