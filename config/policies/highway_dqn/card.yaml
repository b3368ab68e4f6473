format: 1
description: DQN after 25,600 steps; selection return 22
env: highway_env:highway-fast-v0
training_seed: 0
checkpoint: model.zip
statistics: vecnormalize.pkl
