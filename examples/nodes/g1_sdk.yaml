format: 1
description: A program on Unitree's SDK walks the G1, with and without a delay. It needs --trust-code.
task: g1/walk
task_options: {duration: 10 s}
policy: {node: python g1_sdk.py lo $ROS_DOMAIN_ID}
policy_options:
  startup: [press start, wait 1 s, hoist down, wait 1 s, press A]
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 60 ms}
episodes: 10
