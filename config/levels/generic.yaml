# For an environment whose physics is out of reach: only what can be done on the edges.
format: 1
axes:
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.03, 0.06, 0.1, 0.2]}
  action_flip: {shift: {channel: action, mode: flip}, ladder: [0.03, 0.06, 0.1, 0.2]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.2]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.01, 0.025, 0.05, 0.1]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [1, 2, 4, 8]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [1, 2, 4, 8]}
  bias: {shift: {channel: observation, mode: bias}, ladder: [0.005, 0.01, 0.02, 0.05]}
L2:
  action_noise: 0.06
  action_flip: 0.06
  relative_noise: 0.05
L3:
  action_delay: 1
  obs_delay: 1
  bias: 0.01
