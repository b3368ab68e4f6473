# The ladders hold RobustRLlib's Hopper grid. A delay without a unit counts steps of 8 ms.
# No numbers are published for the levels: each takes a mild rung, or a range about nominal that is drawn each episode.
format: 1
axes:
  gravity: {shift: {channel: dynamics, mode: scale, param: gravity}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  wind: {shift: {channel: dynamics, mode: translate, param: wind}, ladder: [2 m/s, 4 m/s, 8 m/s], ladder_down: [-2 m/s, -4 m/s, -8 m/s]}
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  inertia: {shift: {channel: dynamics, mode: scale, param: inertia}, ladder: [1.1, 1.25, 1.5], ladder_down: [0.9, 0.75, 0.5]}
  size: {shift: {channel: dynamics, mode: scale, param: size}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  friction: {shift: {channel: dynamics, mode: scale, param: friction}, ladder: [0.85, 0.7, 0.55, 0.38]}
  gear: {shift: {channel: dynamics, mode: scale, param: gear}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [1.25, 2, 4], ladder_down: [0.75, 0.5, 0.25]}
  dry_friction: {shift: {channel: dynamics, mode: translate, param: dry_friction}, ladder: [0.5, 1, 2, 5]}
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.03, 0.06, 0.1, 0.2]}
  action_offset: {shift: {channel: action, mode: shift}, ladder: [0.025, 0.05, 0.1, 0.2]}
  oppose: {shift: {channel: action, mode: oppose}, ladder: [0.05, 0.1, 0.2, 0.3]}
  observation_noise: {shift: {channel: observation, mode: gauss}, ladder: [0.01, 0.02, 0.05, 0.1]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.2]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.01, 0.02, 0.05, 0.075]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [1, 2, 3, 4]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [2 ms, 4 ms, 8 ms, 16 ms]}
  period: {shift: {channel: latency, mode: substep}, ladder: [0.05 steps, 0.1 steps, 0.25 steps, 0.5 steps]}
  bias: {shift: {channel: observation, mode: bias}, ladder: [0.005, 0.01, 0.02, 0.05]}
  gear_drift: {shift: {channel: dynamics, mode: scale, param: gear, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  process_noise: {shift: {channel: dynamics, mode: process_noise, param: velocity}, ladder: [0.01, 0.03, 0.1, 0.3]}
  push: {shift: {channel: dynamics, mode: push, param: force, every: 250, duration: 12}, ladder: [30 N, 60 N, 90 N, 119 N]}
L1:
  gravity: [0.9, 1.1]
  wind: [-2 m/s, 2 m/s]
  mass: [0.9, 1.1]
  inertia: [0.9, 1.1]
  size: [0.97, 1.03]
  friction: [0.7, 1.06]
L2:
  gear: [0.9, 1.1]
  damping: [0.75, 1.25]
  dry_friction: [0, 0.5]
  action_noise: 0.06
  relative_noise: 0.02
L3:
  action_delay: 1
  obs_delay: 2 ms
  period: 0.05 steps
  bias: 0.005
  gear_drift: 0.8
  process_noise: 0.01
  push: 60 N
