format: 1
description: The Franka's scripted expert lifts a cube, with no shifts.
task: franka/pick
policy: expert
episodes: 20
require: {success_rate: ">= 0.95"}
