format: 1
method: vla
description: A compact VLA, fine-tuned with LoRA on the scenes, images and words under which it was found to fail.
episodes: 500
augment_chance: 0.2
updates: {lora: 3000}
seed: 1
