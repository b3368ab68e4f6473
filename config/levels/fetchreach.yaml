# Fetch. The ladders of link_offset and command_gain hold RobustRLlib's FetchReach grid. A step is 40 ms.
# No numbers are published for the levels: each takes a mild rung, or a range about nominal that is drawn each episode.
format: 1
axes:
  gravity: {shift: {channel: dynamics, mode: scale, param: gravity}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [1.15, 1.5, 2, 4], ladder_down: [0.85, 0.5]}
  inertia: {shift: {channel: dynamics, mode: scale, param: inertia}, ladder: [1.25, 1.5, 2], ladder_down: [0.75, 0.5]}
  payload: {shift: {channel: dynamics, mode: payload}, ladder: [1 kg, 2 kg, 4 kg, 6 kg]}
  link_offset: {shift: {channel: dynamics, mode: scale, param: link_offset}, ladder: [1.2, 1.4, 1.6], ladder_down: [0.8]}
  goal_moved: {shift: {channel: semantic, mode: move, param: goal}, ladder: [2 cm, 5 cm, 10 cm, 15 cm]}
  command_gain: {shift: {channel: dynamics, mode: scale, param: command_gain}, ladder: [2], ladder_down: [0.4, 0.2, 0.1]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [2, 5, 10, 20]}
  dry_friction: {shift: {channel: dynamics, mode: translate, param: dry_friction}, ladder: [5, 20, 50, 100]}
  action_noise: {shift: {channel: action, mode: gauss, joints: [0, 1, 2]}, ladder: [0.06, 0.1, 0.2, 0.4]}
  observation_noise: {shift: {channel: observation, mode: gauss}, ladder: [0.005, 0.01, 0.02, 0.05]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.2]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.005, 0.01, 0.02, 0.05]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [1, 2, 3, 4]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [1, 2, 3, 4]}
  bias: {shift: {channel: observation, mode: bias}, ladder: [0.005, 0.01, 0.02, 0.05]}
  gain_drift: {shift: {channel: dynamics, mode: scale, param: command_gain, schedule: drift}, ladder: [0.8, 0.6, 0.4, 0.2]}
  process_noise: {shift: {channel: dynamics, mode: process_noise, param: velocity}, ladder: [0.03, 0.1, 0.3, 1]}
  push: {shift: {channel: dynamics, mode: push, param: force}, ladder: [50 N, 100 N, 200 N, 400 N]}
L1:
  gravity: [0.9, 1.1]
  mass: [0.85, 1.15]
  inertia: [0.75, 1.25]
  link_offset: [0.97, 1.03]
L2:
  command_gain: [0.8, 1.2]
  damping: [0.75, 2]
  dry_friction: [0, 5]
  action_noise: 0.06
  relative_noise: 0.05
L3:
  action_delay: 1
  obs_delay: 1
  bias: 0.005
  gain_drift: 0.8
  process_noise: 0.03
  push: 50 N
