format: 1
description: atla for 600,006 steps
training_seed: 2
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
