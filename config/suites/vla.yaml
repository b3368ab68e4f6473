format: 1
description: What the bundled VLA, and its twin that was trained with augmentation, keep of their success.
task: franka/pick
task_options: {duration: 8 s}  # a delay of 20 steps takes two of them
policies:
  franka_vla: franka_vla
  franka_vla_augmented: {checkpoints: franka_vla_augmented, base: franka_vla}
shifts:
  - {name: gravity, channel: dynamics, mode: scale, param: gravity, severity: 1.4}
  - {name: brightness, channel: image, mode: brightness, severity: 0.1}
  - {name: joint_noise, channel: observation, mode: gauss, param: joint_position, severity: 0.05 rad}
  - {name: delay, channel: latency, mode: fixed, param: action_delay, severity: 20 steps}
  - {name: command_noise, channel: action, mode: gauss, param: joint_target, severity: 0.1 rad}
  - {name: blur, channel: image, mode: blur, severity: 4 px}
published:
  name: π0.5, published
  note: RobustRLlib's figures are ratios of tracking errors against a replayed demonstration, not of task success.
  retention: {gravity: 0.95, brightness: 0.88, joint_noise: 0.77, delay: 0.70, command_noise: 0.65, blur: 0.33}
score_range: [0, 8]  # the reward is at most 1 a second
episodes: 20
batch: 20
