format: 1
description: PPO after 180,000 steps; selection return 1810
env: Hopper-v5
training_seed: 0
checkpoint: model.zip
statistics: vecnormalize.pkl
