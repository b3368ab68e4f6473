format: 1
description: lunar_sac, fine-tuned by dr_sac for 60,004 steps
training_seed: 2
env: LunarLanderContinuous-v3
checkpoint: model.zip
statistics: none
