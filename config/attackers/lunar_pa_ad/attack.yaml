format: 1
description: pa_ad for 1,000,011 steps
training_seed: 0
attack: pa_ad
victim: lunar_dqn
victim_sha256: fabd668620c5db9e26a978c0fca177c2a2302f1a1cc2fd7174d5e8af3c59e0e0
reads: [observation]
moves: {}
