format: 1
description: pa_ad for 1,500,005 steps
training_seed: 0
attack: pa_ad
victim: hopper_ppo
victim_sha256: ebff756eeb7790ffa2b52c417bd6bde2c65d124b0bdd4bfd70aedf1f7bf59814
reads: [observation]
moves: {}
