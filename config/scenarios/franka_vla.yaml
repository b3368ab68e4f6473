format: 1
description: The bundled VLA lifts the cube that it is told to, from two cameras, in words that it was never trained on.
task: franka/pick
task_options: {objects: 3, cameras: [scene, wrist], wordings: unseen}
policy: franka_vla
episodes: 10
require: {success_rate: ">= 0.9"}
