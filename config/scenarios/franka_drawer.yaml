format: 1
description: The Franka opens a drawer, with no shifts.
task: franka/drawer
policy: franka_drawer
episodes: 20
require: {success_rate: ">= 0.95"}
