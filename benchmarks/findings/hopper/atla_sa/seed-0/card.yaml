format: 1
description: atla_sa for 600,014 steps
training_seed: 0
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
