format: 1
description: rarl for 600,003 steps
training_seed: 1
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
