format: 1
method: vla
description: franka_vla, fine-tuned further on images that were blurred, darkened and made noisy.
start: franka_vla
cameras: {scene: {size: 112}, wrist: {size: 112, on_hand: true}}
symmetry: 4
augment: {blur: [0, 4 px], brightness: [0.05, 1.3], noise: [0, 0.02]}
augment_chance: 0.45
episodes: 160
updates: {lora: 300}
seed: 1
