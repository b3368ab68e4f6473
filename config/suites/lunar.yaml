format: 1
description: RobustRLlib's dynamics ladders for LunarLanderContinuous.
task: gym:LunarLanderContinuous-v3
policies: [lunar_sac]
shifts:
  - {axis: gravity, severities: [0.75, 0.85, 0.9, 1.1, 1.15, 1.25]}
  - {axis: engine_power, severities: [0.6, 0.75, 0.9, 1.1, 1.25, 1.4]}
  - {axis: wind, severities: [5, 10, 15, 20, 25, 30]}
episodes: 20
