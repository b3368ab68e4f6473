format: 1
description: RobustRLlib's drawer grid, on the Franka.
task: franka/drawer
policies: [franka_drawer]
shifts:
  - {axis: robot_friction, severities: [0.4, 1.8]}
  - {axis: handle_friction, severities: [0.5, 2]}
  - {axis: cabinet_mass, severities: [0.6, 1.4]}
  - {axis: kp, severities: [0.75, 1.25]}
  - {axis: kd, severities: [0.75, 1.25]}
  - {axis: drawer_damping, severities: [0.25, 2]}
  - {axis: action_delay, severities: [3 steps, 4 steps]}
episodes: 20
