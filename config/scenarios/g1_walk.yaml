format: 1
description: The G1 walks for 10 s, with no shifts. A place to start `margins` and `search` from.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 10 s}
policy: g1_walk
episodes: 5
