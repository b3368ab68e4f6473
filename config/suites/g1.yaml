format: 1
description: RobustRLlib's G1 grid, on 20 s of walking.
task: g1/walk
task_options: {command: [0.5, 0, 0], duration: 20 s}
policies: [g1_walk]
shifts:
  - {axis: friction, severities: [0.8, 0.5, 0.2, 0.1]}
  - {axis: mass, severities: [0.7, 0.85, 1.15, 1.3, 1.5]}
  - {axis: com_x, severities: [-10 cm, 10 cm, 15 cm]}
  - {axis: com_y, severities: [-10 cm, 10 cm]}
  - {axis: kp, severities: [0.75, 1.25]}
  - {axis: kd, severities: [0.75, 1.25]}
  - {axis: torque_noise, severities: [5 %, 10 %, 20 %]}
  - {axis: action_delay, severities: [20 ms, 40 ms, 60 ms, 80 ms]}
  - {axis: push, severity: 1 m/s, every: 5 s}
  - {axis: rough, severity: 2 cm}
episodes: 20
