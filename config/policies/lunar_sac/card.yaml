format: 1
description: SAC after 90,000 steps; selection return 254
env: LunarLanderContinuous-v3
training_seed: 0
checkpoint: model.zip
statistics: none
