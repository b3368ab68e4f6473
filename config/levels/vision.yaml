# A task with cameras has these axes, besides those of its own file.
format: 1
axes:
  blur: {shift: {channel: image, mode: blur}, ladder: [1 px, 2 px, 4 px]}
  occlusion: {shift: {channel: image, mode: occlusion}, ladder: [10 %, 20 %, 30 %]}
  light: {shift: {channel: scene, mode: light}, ladder: [0.5, 0.25, 0.1]}
  texture: {shift: {channel: scene, mode: texture}, ladder: [25 %, 50 %, 100 %]}
  camera_move: {shift: {channel: scene, mode: camera_move}, ladder: [1 cm, 2 cm, 3 cm]}
  camera_turn: {shift: {channel: scene, mode: camera_turn}, ladder: [2 deg, 4 deg, 6 deg]}
  reword: {shift: {channel: language, mode: reword, colours: true}, ladder: [50 %, 100 %]}
  inference: {shift: {channel: latency, mode: inference}, ladder: [200 ms, 500 ms, 1 s]}
  chunk_length: {shift: {channel: latency, mode: chunk_length}, ladder: [200 ms, 500 ms]}
