format: 1
description: The G1 falls. Its commands are late, its joint speeds are noisy, and it is a fifth heavier.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 4 s}
policy: g1_walk
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 140 ms}
  - {channel: observation, mode: gauss, param: joint_velocity, severity: 0.5}
  - {channel: dynamics, mode: scale, param: mass, severity: 1.2}
episodes: 8
