format: 1
description: atla_sa for 600,006 steps
training_seed: 1
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
