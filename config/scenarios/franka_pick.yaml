format: 1
description: The Franka's scripted expert lifts a cube, with no shifts.
task: franka/pick
policy: expert
episodes: 20
require: {success_rate: ">= 0.85"}  # as much as 20 successes show
safety:  # for the simulated cell. Measure your own before `plant: real`
  workspace: [[0.2, -0.4, 0], [0.9, 0.4, 0.8]]
  table: 0 m
  table_margin: 0 m  # the expert takes the cube with its fingertips a millimetre above the table
  max_tool_speed: 0.75 m/s
  max_contact_force: 50 N
