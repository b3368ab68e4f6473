format: 1
description: robust_sarsa for 2,000,000 steps
training_seed: 0
attack: robust_sarsa
victim: hopper_ppo
victim_sha256: ebff756eeb7790ffa2b52c417bd6bde2c65d124b0bdd4bfd70aedf1f7bf59814
reads: [observation]
moves: {}
