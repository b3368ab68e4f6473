format: 1
description: The bundled VLA lifts the cube that it is told to, from two cameras, in words that it was never trained on.
task: franka/pick
task_options: {objects: 3, cameras: [scene, wrist], wordings: unseen}
policy: franka_vla
episodes: 10
require: {success_rate: ">= 0.7"}  # as much as 10 successes show
safety:  # for the simulated cell. Measure your own before `plant: real`
  workspace: [[0.2, -0.4, 0], [0.9, 0.4, 0.8]]
  table: 0 m
  max_tool_speed: 0.75 m/s
  max_contact_force: 50 N
  max_step: 0.12 rad  # in each of its 100 ms steps
