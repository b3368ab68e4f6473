format: 1
description: The G1 under the whole deployment gap.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 20 s}
policy: g1_walk
level: L3
