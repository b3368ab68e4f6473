format: 1
description: RobustRLlib's grid for AdroitHandDoor.
task: gym:AdroitHandDoor-v1
shifts:
  - {axis: gear_ratio, severities: [0.6, 0.8, 1.2, 1.4]}   # what RobustRLlib calls gear
  - {axis: latch_friction, severities: [2, 3, 4, 5]}
episodes: 20
