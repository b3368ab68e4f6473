format: 1
method: vla
description: A compact VLA that lifts the cube that it is told to, from the scene and wrist cameras.
cameras: {scene: {size: 112}, wrist: {size: 112, on_hand: true}}
symmetry: 4
