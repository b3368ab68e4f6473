format: 1
description: RobustRLlib's grid for FetchReachDense.
task: gym:FetchReachDense-v4
shifts:
  - {axis: link_offset, severities: [0.8, 1.2, 1.4, 1.6]}
  - {axis: command_gain, severities: [0.1, 0.2, 0.4, 2]}   # what RobustRLlib calls gear
episodes: 20
