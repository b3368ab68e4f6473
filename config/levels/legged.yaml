# For a legged robot whose file names no levels. It takes the G1's, with smaller loads and offsets. These suit a robot
# of 10 to 40 kg. For another size, copy this file and name it as the robot's `levels`.
format: 1
like: g1
axes:
  com_x: {shift: {channel: dynamics, mode: translate, param: com, axis: x}, ladder: [2 cm, 5 cm, 10 cm], ladder_down: [-2 cm, -5 cm, -10 cm]}
  com_y: {shift: {channel: dynamics, mode: translate, param: com, axis: y}, ladder: [2 cm, 5 cm], ladder_down: [-2 cm, -5 cm]}
  payload: {shift: {channel: dynamics, mode: payload}, ladder: [1 kg, 2 kg, 5 kg, 10 kg]}
L1:
  com_x: [-2 cm, 2 cm]
