format: 1
description: RobustRLlib's grid for PointMaze's open arena.
task: gym:PointMaze_Open-v3
task_options: {kwargs: {reset_target: true}}   # a new goal after each, so the return counts goals
shifts:
  - {axis: gear, severities: [0.05, 0.1, 0.2, 0.4]}
  - {axis: dry_friction, severities: [30, 45, 60, 75]}
  - {axis: oppose, severity: 1}
  - {axis: oppose_goal, severity: 0.5}
  - {axis: rotate, severities: [60 deg, 90 deg]}
episodes: 20
