format: 1
description: ppo for 600,001 steps
training_seed: 2
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
