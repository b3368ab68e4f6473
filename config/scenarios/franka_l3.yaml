format: 1
description: The Franka opens a drawer under the whole deployment gap.
task: franka/drawer
policy: franka_drawer
level: L3
