format: 1
description: The strongest attack on the hopper, within 0.075 deviations of each observation.
task: gym:Hopper-v5
policy: hopper_ppo
shifts:
  - {channel: observation, mode: adversarial, severity: 0.075, units: normalised, attack: worst}
seed: 0
