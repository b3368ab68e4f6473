format: 1
description: optimal_attack for 3,000,024 steps
training_seed: 0
attack: optimal
victim: hopper_ppo
victim_sha256: ebff756eeb7790ffa2b52c417bd6bde2c65d124b0bdd4bfd70aedf1f7bf59814
reads: [observation]
moves: {observation: 11}
