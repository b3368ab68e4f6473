# Pusher has the levels of any MuJoCo environment, and these axes besides. It has no gravity and no friction, and its
# base is fixed, so the levels leave those shifts and the kick out.
format: 1
like: mujoco
axes:
  goal_moved: {shift: {channel: semantic, mode: move, param: goal}, ladder: [5 cm, 10 cm, 15 cm, 25 cm]}
  object_payload: {shift: {channel: dynamics, mode: payload, bodies: object}, ladder: [0.1 kg, 0.25 kg, 0.5 kg, 1 kg]}
  object_damping: {shift: {channel: dynamics, mode: scale, param: damping, bodies: object}, ladder: [2, 5, 10, 20]}
  wrist_push: {shift: {channel: dynamics, mode: push, param: force, bodies: r_wrist_roll_link}, ladder: [2 N, 5 N, 10 N, 20 N]}
