format: 1
description: DQN after 200,000 steps; selection return 259
env: LunarLander-v3
training_seed: 0
checkpoint: model.zip
statistics: none
