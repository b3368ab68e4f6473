# The ladders of robot_friction, handle_friction, cabinet_mass, kp, kd, drawer_damping and action_delay hold
# RobustRLlib's drawer grid. No numbers are published for the levels: each takes a mild rung, or a range about nominal
# that is drawn each episode. An axis that names a part of the cabinet is left out of the other tasks.
format: 1
axes:
  gravity: {shift: {channel: dynamics, mode: scale, param: gravity}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  wind: {shift: {channel: dynamics, mode: translate, param: wind, axis: y}, ladder: [3 m/s, 6 m/s, 9 m/s, 12 m/s]}
  mass: {shift: {channel: dynamics, mode: scale, param: mass}, ladder: [1.15, 1.3, 1.5], ladder_down: [0.85, 0.7]}
  inertia: {shift: {channel: dynamics, mode: scale, param: inertia}, ladder: [1.25, 1.5, 2], ladder_down: [0.75, 0.5]}
  payload: {shift: {channel: dynamics, mode: payload}, ladder: [0.5 kg, 1 kg, 2 kg, 3 kg]}
  robot_friction: {shift: {channel: dynamics, mode: scale, param: friction, bodies: fr3_*}, ladder: [1.8], ladder_down: [0.4, 0.2, 0.1]}
  handle_friction: {shift: {channel: dynamics, mode: scale, param: friction, bodies: handle}, ladder: [2], ladder_down: [0.5, 0.2, 0.1]}
  cabinet_mass: {shift: {channel: dynamics, mode: scale, param: mass, bodies: [drawer, handle]}, ladder: [1.4, 3, 10], ladder_down: [0.6]}
  object_moved: {shift: {channel: semantic, mode: move, param: object}, ladder: [2 cm, 5 cm, 10 cm, 15 cm]}
  goal_moved: {shift: {channel: semantic, mode: move, param: goal}, ladder: [2 cm, 5 cm, 10 cm, 15 cm]}
  gear: {shift: {channel: dynamics, mode: scale, param: gear}, ladder: [0.9, 0.8, 0.7, 0.6]}
  kp: {shift: {channel: dynamics, mode: scale, param: kp}, ladder: [1.25, 1.5], ladder_down: [0.75, 0.5]}
  kd: {shift: {channel: dynamics, mode: scale, param: kd}, ladder: [1.25, 1.5], ladder_down: [0.75, 0.5]}
  damping: {shift: {channel: dynamics, mode: scale, param: damping}, ladder: [2, 5, 10, 20]}
  drawer_damping: {shift: {channel: dynamics, mode: scale, param: damping, joints: drawer}, ladder: [2, 5, 10], ladder_down: [0.25]}
  dry_friction: {shift: {channel: dynamics, mode: translate, param: dry_friction}, ladder: [0.25, 0.5, 1, 2]}
  action_noise: {shift: {channel: action, mode: gauss, param: joint_target}, ladder: [0.01 rad, 0.02 rad, 0.05 rad, 0.1 rad]}
  relative_noise: {shift: {channel: observation, mode: relative}, ladder: [0.02, 0.05, 0.1, 0.25]}
  joint_position_noise: {shift: {channel: observation, mode: gauss, param: joint_position}, ladder: [0.01, 0.02, 0.05, 0.1]}
  torque_noise: {shift: {channel: dynamics, mode: process_noise, param: torque}, ladder: [5 %, 10 %, 20 %]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.02, 0.05, 0.1, 0.2]}
  action_delay: {shift: {channel: latency, mode: fixed, param: action_delay}, ladder: [3 steps, 4 steps, 8 steps, 12 steps]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [20 ms, 40 ms, 80 ms, 200 ms]}
  period: {shift: {channel: latency, mode: substep}, ladder: [1 ms, 2 ms, 5 ms, 10 ms]}
  joint_bias: {shift: {channel: observation, mode: bias, param: joint_position}, ladder: [0.002, 0.005, 0.01, 0.03]}
  tool_bias: {shift: {channel: observation, mode: bias, param: tool_position}, ladder: [5 mm, 1 cm, 2 cm, 4 cm]}
  gear_drift: {shift: {channel: dynamics, mode: scale, param: gear, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  push: {shift: {channel: dynamics, mode: push, param: force}, ladder: [20 N, 40 N, 80 N, 160 N]}
L1:
  gravity: [0.95, 1.05]
  wind: [-3 m/s, 3 m/s]
  mass: [0.85, 1.15]
  inertia: [0.75, 1.25]
  robot_friction: [0.4, 1.8]
  cabinet_mass: [0.6, 1.4]
L2:
  gear: [0.9, 1.1]
  kp: [0.75, 1.25]
  kd: [0.75, 1.25]
  damping: [1, 2]
  drawer_damping: [0.25, 2]
  dry_friction: [0, 0.25]
  action_noise: 0.01 rad
  relative_noise: 0.02
L3:
  action_delay: 3 steps
  obs_delay: 10 ms
  period: 1 ms
  joint_bias: 0.002
  tool_bias: 5 mm
  gear_drift: 0.8
  torque_noise: 5 %
  push: 20 N
