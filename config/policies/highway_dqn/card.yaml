format: 1
description: DQN after 3,000 steps; selection return 14
env: highway_env:highway-fast-v0
training_seed: 0
checkpoint: model.zip
statistics: none
