format: 1
description: PPO after 660,000 steps; selection return 224
env: LunarLander-v3
training_seed: 0
checkpoint: model.zip
statistics: none
