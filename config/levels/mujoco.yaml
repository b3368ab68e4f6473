# Any other MuJoCo environment takes Hopper's ladders, in terms that do not depend on its size or its period.
format: 1
like: hopper
axes:
  dry_friction: {shift: {channel: dynamics, mode: scale, param: dry_friction}, ladder: [1.5, 2, 4, 8]}
  obs_delay: {shift: {channel: latency, mode: fixed, param: obs_delay}, ladder: [1, 2, 3, 4]}
  push: {shift: {channel: dynamics, mode: push, param: velocity}, ladder: [0.2 m/s, 0.4 m/s, 0.8 m/s, 1.5 m/s]}
L2:
  dry_friction: [1, 1.5]
L3:
  obs_delay: 1
  push: 0.2 m/s
