format: 1
description: The Franka opens a drawer under physical and control mismatch.
task: franka/drawer
policy: franka_drawer
level: L2
