format: 1
description: RobustRLlib's grid for PointMaze's U-maze.
task: gym:PointMaze_UMaze-v3
task_options: {kwargs: {reset_target: true}}   # a new goal after each, so the return counts goals
shifts:
  - {axis: gear, severities: [0.6, 0.8, 1.2, 1.4]}
  - {axis: dry_friction, severities: [10, 20, 30, 40]}
  - {axis: oppose, severity: 0.6}
  - {axis: oppose_goal, severities: [0.6, 0.8]}
  - {axis: rotate, severity: 70 deg}
episodes: 20
