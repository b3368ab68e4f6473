# RobustRLlib's figures, with two differences. Its Pusher has an object of 0.24 kg, and Gymnasium's weighs 8 mg: here
# only the dynamics take the heavier one. It draws the period's rate from 50 to 400 a second: here the mean is drawn.
format: 1
description: RobustRLlib's compound shift for Pusher, and each part alone.
task: gym:Pusher-v5
shifts:
  - parts:
      - {name: dynamics, channel: dynamics, mode: loguniform, param: mass, severity: [0.0312, 32]}
      - {name: dynamics, channel: dynamics, mode: set, param: mass, bodies: object, severity: 0.2356 kg}
      - {name: dynamics, channel: dynamics, mode: loguniform, param: mass, bodies: object, severity: [0.1143, 3.7681]}
      - {name: dynamics, channel: dynamics, mode: loguniform, param: damping, joints: "*", severity: [0.0179, 1788.8544]}
      - {name: dynamics, channel: dynamics, mode: loguniform, param: gear, severity: [0.1768, 5.6569]}
      - {name: latency, axis: period, severity: [2.5 ms, 20 ms]}
      - {name: observation, axis: relative_noise, severity: 0.125}
      - {name: goal, channel: semantic, mode: move, param: goal, axis: x, severity: 0.1768 m}
      - {name: goal, channel: semantic, mode: move, param: goal, axis: y, severity: 0.1768 m}
episodes: 20
