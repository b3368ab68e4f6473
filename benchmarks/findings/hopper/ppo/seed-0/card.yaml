format: 1
description: ppo for 600,004 steps
training_seed: 0
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
