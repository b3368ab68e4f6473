format: 1
description: dr_ppo for 600,007 steps
training_seed: 0
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
