format: 1
description: dr_ppo for 600,005 steps
training_seed: 1
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
