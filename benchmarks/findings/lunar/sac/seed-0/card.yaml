format: 1
description: lunar_sac, fine-tuned by sac for 60,000 steps
training_seed: 0
env: LunarLanderContinuous-v3
checkpoint: model.zip
statistics: none
