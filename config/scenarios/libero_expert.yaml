format: 1
description: A scripted policy that reads the true state puts the alphabet soup in the basket, in LIBERO.
task: libero:libero_object/0
policy: expert
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 100 ms}
episodes: 10
