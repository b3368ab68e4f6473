# Both the continuous and the discrete car. The ladders of size, engine_power and friction hold RobustRLlib's grid.
# No numbers are published for the levels: each takes a mild rung, or a range about nominal that is drawn each episode.
format: 1
axes:
  size: {shift: {channel: dynamics, mode: scale, param: size}, ladder: [1.2, 1.4, 1.6, 1.8], ladder_down: [0.8, 0.6]}
  friction: {shift: {channel: dynamics, mode: scale, param: friction, bodies: road}, ladder: [1.1, 1.2], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  engine_power: {shift: {channel: dynamics, mode: scale, param: engine_power}, ladder: [1.2, 1.4, 1.6], ladder_down: [0.8, 0.6, 0.4]}
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.03, 0.06, 0.1, 0.2]}
  action_flip: {shift: {channel: action, mode: flip}, ladder: [0.03, 0.06, 0.1, 0.2]}
  image_noise: {shift: {channel: image, mode: noise}, ladder: [2 %, 5 %, 10 %, 20 %]}
  brightness: {shift: {channel: image, mode: brightness}, ladder: [1.1, 1.25, 1.5], ladder_down: [0.9, 0.75, 0.5, 0.25]}
  colour: {shift: {channel: image, mode: colour}, ladder: [10 deg, 30 deg, 60 deg, 120 deg]}
  blur: {shift: {channel: image, mode: blur}, ladder: [0.5, 1, 2, 4]}
  occlusion: {shift: {channel: image, mode: occlusion}, ladder: [5 %, 10 %, 20 %, 40 %]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [1, 2, 4, 8]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [1, 2, 4, 8]}
  engine_drift: {shift: {channel: dynamics, mode: scale, param: engine_power, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  push: {shift: {channel: dynamics, mode: push, param: velocity}, ladder: [2 m/s, 5 m/s, 10 m/s, 20 m/s]}
L1:
  size: [0.9, 1.1]
  friction: [0.8, 1.1]
L2:
  engine_power: [0.9, 1.1]
  action_noise: 0.06
  action_flip: 0.06
  image_noise: 2 %
  brightness: [0.9, 1.1]
L3:
  action_delay: 1
  obs_delay: 1
  blur: 0.5
  engine_drift: 0.8
  push: 2 m/s
