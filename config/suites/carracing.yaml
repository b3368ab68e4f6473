# For discrete actions, add --set task_options.kwargs.continuous=false.
format: 1
description: RobustRLlib's grid for CarRacing.
task: gym:CarRacing-v3
shifts:
  - {axis: size, severities: [0.6, 0.8, 1.2, 1.4, 1.6, 1.8]}
  - {axis: engine_power, severities: [0.4, 0.6, 0.8, 1.2, 1.4, 1.6]}
  - {axis: friction, severities: [0.6, 0.7, 0.8, 0.9, 1.1, 1.2]}
episodes: 20
