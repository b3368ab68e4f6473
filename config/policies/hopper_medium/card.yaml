format: 1
description: PPO after 392,000 steps; selection return 1126
env: Hopper-v5
training_seed: 0
checkpoint: model.zip
statistics: vecnormalize.pkl
