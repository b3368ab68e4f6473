# RobustRLlib has no grid for AntMaze. These are its three ladders for Hopper.
format: 1
description: Gravity, limb size and gear on AntMaze's U-maze.
task: gym:AntMaze_UMaze-v5
shifts: [gravity, size, gear]
episodes: 20
