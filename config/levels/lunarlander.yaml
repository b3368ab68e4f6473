# Both the discrete and the continuous lander. Wind and pushes are in the environment's own units.
format: 1
like: generic
axes:
  gravity: {shift: {channel: dynamics, mode: scale, param: gravity}, ladder: [1.1, 1.2, 1.3, 1.4], ladder_down: [0.9, 0.8, 0.7, 0.6]}
  wind: {shift: {channel: dynamics, mode: translate, param: wind}, ladder: [5, 10, 15, 20]}
  engine_power: {shift: {channel: dynamics, mode: scale, param: engine_power}, ladder: [0.9, 0.8, 0.7, 0.6]}
  attack: {shift: {channel: observation, mode: adversarial}, ladder: [0.005, 0.01, 0.025, 0.05]}
  engine_drift: {shift: {channel: dynamics, mode: scale, param: engine_power, schedule: drift}, ladder: [0.9, 0.8, 0.7, 0.6]}
  push: {shift: {channel: dynamics, mode: push, param: velocity, every: 100}, ladder: [0.5, 1, 2, 3]}
L1:
  gravity: [0.9, 1.1]
  wind: [0, 5]
L2:
  engine_power: [0.9, 1.1]
L3:
  engine_drift: 0.8
  push: 0.5
