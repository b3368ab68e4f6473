format: 1
description: atla for 600,009 steps
training_seed: 0
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
