format: 1
description: PGD on a lander whose observations are smoothed, by an attacker who knows that they are.
task: gym:LunarLanderContinuous-v3
policy: lunar_sac
shifts:
  - {channel: observation, mode: adversarial, severity: 0.05, attack: pgd}
defenses:
  - {name: smoothing, window: 3}
episodes: 10
seed: 0
