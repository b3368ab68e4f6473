format: 1
description: The G1 walks for 10 s with late commands. A place to start with a policy of your own.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 10 s}
policy: g1_walk
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 30 ms}
episodes: 5
