# HalfCheetah takes Hopper's ladders, but for what depends on its steps of 50 ms and physics steps of 10 ms.
format: 1
like: hopper
axes:
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [10 ms, 20 ms, 50 ms, 100 ms]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [10 ms, 20 ms, 50 ms, 100 ms]}
  push: {shift: {channel: dynamics, mode: push, param: force, every: 40, duration: 2}, ladder: [30 N, 60 N, 90 N, 119 N]}
L3:
  action_delay: 10 ms
  obs_delay: 10 ms
