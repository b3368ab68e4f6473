format: 1
method: vla
description: The compact VLA, trained on images that were blurred, darkened and made noisy.
cameras: {scene: {size: 112}, wrist: {size: 112, on_hand: true}}
symmetry: 4
augment: {blur: [0, 4 px], contrast: [0.5, 1.3], brightness: [0.05, 1.3], noise: [0, 0.04]}
