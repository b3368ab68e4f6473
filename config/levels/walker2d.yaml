# Walker2d has Hopper's control period and a like mass, so it takes Hopper's ladders with a harder push.
format: 1
like: hopper
axes:
  push: {shift: {channel: dynamics, mode: push, param: force, every: 250, duration: 12}, ladder: [45 N, 90 N, 135 N, 180 N]}
L3:
  push: 90 N
