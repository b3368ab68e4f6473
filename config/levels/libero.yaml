# An action of 1 asks for 5 cm or 0.5 rad, and a step is 50 ms. No numbers are published for the levels.
format: 1
axes:
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [2, 10, 30, 100]}
  friction: {shift: {channel: dynamics, mode: scale, param: friction}, ladder: [0.5, 0.1, 0.03, 0.01]}
  gear: {shift: {channel: dynamics, mode: scale, param: gear}, ladder: [0.95, 0.9, 0.8, 0.7]}
  kp: {shift: {channel: dynamics, mode: scale, param: kp}, ladder: [1.5, 2], ladder_down: [0.75, 0.5]}
  kd: {shift: {channel: dynamics, mode: scale, param: kd}, ladder: [1.5, 2], ladder_down: [0.75, 0.5]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [5, 20, 50, 100]}
  push: {shift: {channel: dynamics, mode: push, param: force}, ladder: [10 N, 20 N, 40 N, 80 N]}
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.1, 0.2, 0.4]}
  tool_position_noise: {shift: {channel: observation, mode: gauss, param: tool_position}, ladder: [5 mm, 1 cm, 2 cm]}
  tool_bias: {shift: {channel: observation, mode: bias, param: tool_position}, ladder: [5 mm, 1 cm, 2 cm, 4 cm]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [1, 2, 4, 8]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [1, 2, 4, 8]}
L1:
  mass: [0.5, 2]
  friction: [0.5, 1.5]
L2:
  gear: [0.95, 1.05]
  kp: [0.75, 1.25]
  action_noise: 0.1
L3:
  action_delay: 1
  obs_delay: 1
  tool_bias: 5 mm
  push: 10 N
