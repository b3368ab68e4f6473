format: 1
description: The Franka reaches for a goal, with no shifts.
task: franka/reach
policy: franka_reach
episodes: 20
require: {success_rate: ">= 0.85"}  # as much as 20 successes show
safety:  # for the simulated cell. Measure your own before `plant: real`
  workspace: [[0.2, -0.4, 0], [0.9, 0.4, 0.8]]
  table: 0 m
  max_tool_speed: 0.75 m/s
  max_contact_force: 50 N
