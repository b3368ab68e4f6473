format: 1
description: atla_sa for 600,013 steps
training_seed: 2
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
