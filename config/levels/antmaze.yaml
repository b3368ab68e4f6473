# Every AntMaze takes Hopper's ladders, but for what depends on the ant's weight of 0.9 kg and its steps of 50 ms.
format: 1
like: hopper
axes:
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [10 ms, 20 ms, 50 ms, 100 ms]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [10 ms, 20 ms, 50 ms, 100 ms]}
  push: {shift: {channel: dynamics, mode: push, param: velocity}, ladder: [0.2 m/s, 0.4 m/s, 0.8 m/s, 1.5 m/s]}
L3:
  action_delay: 10 ms
  obs_delay: 10 ms
  push: 0.2 m/s
