format: 1
description: The G1 walks with late commands, noisy joint speeds, extra mass and a shove.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 6 s}
policy: g1_walk
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 60 ms}
  - {channel: observation, mode: gauss, param: joint_velocity, severity: 0.5}
  - {channel: dynamics, mode: scale, param: mass, severity: 1.2}
  - {channel: dynamics, mode: push, severity: 0.8 m/s}
episodes: 5
seed: 0
