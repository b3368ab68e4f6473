format: 1
description: A reach under delay and sensor noise. It has no policy, so give it one with --node.
task: franka/reach
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 200 ms}
  - {channel: observation, mode: gauss, param: joint_position, severity: 2 mrad}
episodes: 10
