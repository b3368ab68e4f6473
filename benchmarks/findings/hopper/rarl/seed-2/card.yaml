format: 1
description: rarl for 600,014 steps
training_seed: 2
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
