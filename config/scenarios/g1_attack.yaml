format: 1
description: An attacker on the G1's sensors, within 0.02 rad and 0.2 rad/s, weakens each stride and correction.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 10 s}
policy: g1_walk
shifts:
  - {channel: observation, mode: adversarial, severity: 0.2, attack: damp}
seed: 0
