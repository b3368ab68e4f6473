# The Adroit hand. The ladders of gear_ratio and latch_friction hold RobustRLlib's Door grid. A step is 10 ms.
# No numbers are published for the levels: each takes a mild rung, or a range about nominal that is drawn each episode.
# An axis that names a part of the door is left out of the other tasks.
format: 1
axes:
  gravity: {shift: {channel: dynamics, mode: scale, param: gravity}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  inertia: {shift: {channel: dynamics, mode: scale, param: inertia}, ladder: [1.1, 1.25, 1.5], ladder_down: [0.9, 0.75, 0.5]}
  friction: {shift: {channel: dynamics, mode: scale, param: friction}, ladder: [0.85, 0.7, 0.55, 0.4]}
  door_mass: {shift: {channel: dynamics, mode: scale, param: mass, bodies: door}, ladder: [1.5, 2, 4, 8]}
  latch_friction: {shift: {channel: dynamics, mode: scale, param: dry_friction, joints: latch}, ladder: [2, 3, 4, 5]}
  object_moved: {shift: {channel: semantic, mode: move, param: object}, ladder: [2 cm, 5 cm, 10 cm, 15 cm]}
  gear: {shift: {channel: dynamics, mode: scale, param: gear}, ladder: [0.8, 0.6, 0.4, 0.2]}
  gear_ratio: {shift: {channel: dynamics, mode: scale, param: gear_ratio}, ladder: [1.2, 1.4], ladder_down: [0.8, 0.6]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [1.25, 2, 4], ladder_down: [0.75, 0.5, 0.25]}
  action_noise: {shift: {channel: action, mode: gauss}, ladder: [0.03, 0.06, 0.1, 0.2]}
  observation_noise: {shift: {channel: observation, mode: gauss}, ladder: [0.01, 0.02, 0.05, 0.1]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.2]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.01, 0.02, 0.05, 0.1]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [10 ms, 20 ms, 40 ms, 80 ms]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [4 ms, 10 ms, 40 ms, 80 ms]}
  period: {shift: {channel: latency, mode: substep}, ladder: [1 ms, 2 ms, 5 ms, 10 ms]}
  bias: {shift: {channel: observation, mode: bias}, ladder: [0.005, 0.01, 0.02, 0.05]}
  gear_drift: {shift: {channel: dynamics, mode: scale, param: gear, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  process_noise: {shift: {channel: dynamics, mode: process_noise, param: velocity}, ladder: [0.01, 0.03, 0.1, 0.3]}
  push: {shift: {channel: dynamics, mode: push, param: force}, ladder: [10 N, 20 N, 40 N, 80 N]}
L1:
  gravity: [0.9, 1.1]
  mass: [0.9, 1.1]
  inertia: [0.9, 1.1]
  friction: [0.7, 1.1]
  door_mass: [0.8, 1.5]
L2:
  gear: [0.9, 1.1]
  damping: [0.75, 1.25]
  latch_friction: [1, 2]
  action_noise: 0.03
  relative_noise: 0.02
L3:
  action_delay: 10 ms
  obs_delay: 4 ms
  period: 1 ms
  bias: 0.005
  gear_drift: 0.8
  process_noise: 0.01
  push: 10 N
