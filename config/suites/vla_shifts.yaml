format: 1
description: The bundled VLA under every shift of its images, its scene and its instruction.
task: franka/pick
policies: [franka_vla]
shifts:
  - {name: blur, channel: image, mode: blur, severities: [1 px, 2 px, 4 px]}
  - {name: motion_blur, channel: image, mode: motion_blur, severities: [4 px, 12 px]}
  - {name: brightness, channel: image, mode: brightness, severities: [0.5, 0.1, 0]}
  - {name: contrast, channel: image, mode: contrast, severities: [0.5, 0.2]}
  - {name: colour, channel: image, mode: colour, severities: [20 deg, 60 deg]}
  - {name: noise, channel: image, mode: noise, severities: [0.03, 0.1]}
  - {name: jpeg, channel: image, mode: jpeg, severities: [50, 90]}
  - {name: occlusion, channel: image, mode: occlusion, severities: [10 %, 30 %]}
  - {name: frozen, channel: image, mode: frozen, severities: [30 %, 70 %]}
  - {name: late, channel: image, mode: late, severities: [200 ms, 600 ms]}
  - {name: light, channel: scene, mode: light, severities: [0.5, 0.25]}
  - {name: texture, channel: scene, mode: texture, severities: [0.3, 1]}
  - {name: camera_move, channel: scene, mode: camera_move, severities: [1 cm, 3 cm]}
  - {name: camera_turn, channel: scene, mode: camera_turn, severities: [2 deg, 6 deg]}
  - {name: distractors, channel: scene, mode: distractors, severities: [3, 10]}
  - {name: reword, channel: language, mode: reword, severity: 1}
  - {name: reword_colours, channel: language, mode: reword, colours: true, severity: 1}
  - {name: misspell, channel: language, mode: misspell, severities: [0.3, 1]}
  - {name: empty, channel: language, mode: empty, severity: 1}
episodes: 20
batch: 20
