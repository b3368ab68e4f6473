format: 1
description: The Franka reaches for a goal, with no shifts.
task: franka/reach
policy: franka_reach
episodes: 20
require: {success_rate: ">= 0.95"}
