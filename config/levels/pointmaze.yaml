# Every PointMaze. The ladders of gear, dry_friction, oppose, oppose_goal and rotate hold RobustRLlib's U-maze grid.
# No numbers are published for the levels: each takes a mild rung, or a range about nominal that is drawn each episode.
# The ball has no weight and touches without friction. A full action is 100 N, and a step is 10 ms.
format: 1
axes:
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [1.1, 1.5, 2, 4], ladder_down: [0.9, 0.5]}
  size: {shift: {channel: dynamics, mode: scale, param: size}, ladder: [1.2, 1.5, 2], ladder_down: [0.8, 0.5]}
  wind: {shift: {channel: dynamics, mode: translate, param: wind}, ladder: [5 m/s, 10 m/s, 20 m/s, 40 m/s]}
  gear: {shift: {channel: dynamics, mode: scale, param: gear}, ladder: [1.2, 1.4], ladder_down: [0.8, 0.6]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [2, 5, 10, 20]}
  dry_friction: {shift: {channel: dynamics, mode: translate, param: dry_friction}, ladder: [10, 20, 30, 40]}
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.06, 0.1, 0.2, 0.4]}
  oppose: {shift: {channel: action, mode: oppose}, ladder: [0.2, 0.4, 0.6, 1]}
  oppose_goal: {shift: {channel: action, mode: oppose_goal}, ladder: [0.2, 0.4, 0.6, 0.8]}
  rotate: {shift: {channel: action, mode: rotate}, ladder: [20 deg, 45 deg, 70 deg, 90 deg]}
  observation_noise: {shift: {channel: observation, mode: gauss}, ladder: [0.05, 0.1, 0.2, 0.4]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.2]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.025, 0.05, 0.1, 0.2]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [2, 5, 10, 20]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [2, 5, 10, 20]}
  bias: {shift: {channel: observation, mode: bias}, ladder: [0.02, 0.05, 0.1, 0.2]}
  gear_drift: {shift: {channel: dynamics, mode: scale, param: gear, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  process_noise: {shift: {channel: dynamics, mode: process_noise, param: velocity}, ladder: [0.03, 0.1, 0.3, 1]}
  push: {shift: {channel: dynamics, mode: push, param: force}, ladder: [50 N, 100 N, 200 N, 400 N]}
L1:
  mass: [0.9, 1.1]
  size: [0.8, 1.2]
  wind: [-5 m/s, 5 m/s]
L2:
  gear: [0.9, 1.1]
  damping: [0.75, 2]
  dry_friction: [0, 10]
  action_noise: 0.06
  relative_noise: 0.02
L3:
  action_delay: 2
  obs_delay: 2
  bias: 0.02
  gear_drift: 0.8
  process_noise: 0.03
  push: 50 N
