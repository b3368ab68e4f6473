format: 1
description: rarl for 600,005 steps
training_seed: 0
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
