# robustrl collect hopper_medium --steps 1000000 --actions applied --out hopper_medium.hdf5
format: 1
description: A half-trained hopper with noise on its actions, which makes a dataset like D4RL's medium ones.
task: gym:Hopper-v5
policy: hopper_medium
shifts:
  - {channel: action, mode: gauss, severity: 0.1}
