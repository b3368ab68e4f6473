format: 1
description: Every key of a scenario of format 1.
plugins: []
task: g1/walk
task_options: {command: [0.5, 0, 0], changes: [{at: 0.1 s, command: [0, 0, 0.2]}], duration: 0.2 s, initial_noise: 0.01, physics_step: 2 ms}
policy: card.yaml
plant: sim
clock: lockstep
shifts:
  - {channel: latency, mode: fixed, param: action_delay, severity: 30 ms}
  - {channel: observation, mode: gauss, severity: [0, 0.1], joints: "*knee*", resample: per_step, schedule: {name: step, at: 3}}
level: L1
level_schedule: drift
each_alone: false
defenses:
  - {name: smoothing, window: 3}
defense_cost: true
episodes: 2
seed: 1
require: {success_rate: ">= 0.95"}
require_confidence: 0.6
timeout: 10 s
