# The figures are those of RobustRLlib's three evaluation grids for Hopper. A delay without a unit counts steps of 8 ms.
format: 1
description: RobustRLlib's dynamics ladders, its five cells for each source, and its compound shift.
task: gym:Hopper-v5
policies: [hopper_ppo]
shifts:
  - gravity
  - size
  - gear   # whose rung of 0.8 is also the fifth cell of the dynamics

  - {axis: relative_noise, severity: 0.1}
  - {name: observation_uniform, channel: observation, mode: uniform, severity: 0.1}
  - {axis: observation_noise, severity: 0.1}
  - {axis: attack, attack: pgd, severities: [0.02, 0.05], start: random, step_size: 0.25, keep: last}

  - {name: action_uniform, channel: action, mode: uniform, severity: 0.1}
  - {axis: action_noise, severity: 0.1}
  - {axis: action_offset, severity: 0.05}
  - {axis: oppose, severities: [0.1, 0.2]}

  - {axis: gear_drift, severity: 0.8}
  - name: gear_sine   # from 0.8 to 1.2 and back
    alone: false
    parts: [{axis: gear, severity: 0.8}, {axis: gear, severity: 1.5, schedule: {name: sine, period: 500}}]
  - {axis: push, severity: 60 N}
  - name: process_noise
    alone: false
    parts: [{axis: process_noise, severity: 0.01}, {axis: process_noise, param: position, severity: 0.001}]

  - {channel: latency, mode: interp, param: obs_delay, severities: [[2 ms, 4 ms], [4 ms, 8 ms], [8 ms, 16 ms]]}
  - {axis: action_delay, severity: 1}
  - {name: random_delay, channel: latency, mode: buffer, param: action_delay, resample: per_episode, severity: [0, 1]}

  - parts:
      - {name: dynamics, channel: dynamics, mode: loguniform, param: friction, severity: [0.3807, 1.0589]}
      - {name: dynamics, channel: dynamics, mode: loguniform, param: mass, severity: [0.8073, 1.1705]}
      - {name: dynamics, channel: dynamics, mode: loguniform, param: gear, severity: [0.8415, 1.1433]}
      - {name: dynamics, axis: push, severity: 118.8 N, every: 625, duration: 10}
      - {name: action, axis: action_noise, severity: 0.06}
      - {name: latency, channel: latency, mode: buffer, param: action_delay, resample: per_episode, severity: [1, 2]}
episodes: 20
