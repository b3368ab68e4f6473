format: 1
description: PPO after 750,000 steps; selection return 3568
env: Hopper-v5
training_seed: 0
checkpoint: model.zip
statistics: vecnormalize.pkl
