# A delay without a unit counts steps of 8 ms. Gravity, size and gear take their ladders: ±10, 20, 30 and 40 %.
format: 1
description: RobustRLlib's Hopper grid, with its compound shift.
task: gym:Hopper-v5
policies: [hopper_ppo]
shifts:
  - gravity
  - size
  - gear
  - {axis: observation_noise, severity: 0.1}
  - {axis: attack, severities: [0.02, 0.05]}
  - {axis: action_noise, severity: 0.1}
  - {axis: action_offset, severity: 0.05}
  - {axis: oppose, severities: [0.1, 0.2]}
  - {axis: push, severity: 60 N}
  - {axis: obs_delay, severities: [2 ms, 4 ms, 8 ms, 16 ms]}
  - {axis: action_delay, severity: 1}
  - parts:
      - {axis: friction, severity: [0.38, 1.06]}
      - {axis: mass, severity: [0.81, 1.17]}
      - {axis: gear, severity: [0.84, 1.14]}
      - {axis: push, severity: 119 N, every: 625, duration: 10}
      - {axis: action_noise, severity: 0.06}
      - {channel: latency, mode: buffer, param: action_delay, severity: [1, 2]}
episodes: 20
