format: 1
description: dr_ppo for 600,002 steps
training_seed: 2
env: Hopper-v5
checkpoint: model.zip
statistics: vecnormalize.pkl
