# robustrl train franka_drawer. The shifts take the student off the expert's path, so that it learns the way back.
format: 1
method: dagger
task: franka/drawer
task_options: {duration: 5.5 s, initial_noise: 0.1}
teacher: expert
shifts:
  - {channel: semantic, mode: move, param: object, severity: [0 cm, 4 cm]}
  - {channel: dynamics, mode: uniform, param: mass, severity: [0.85, 1.15]}
  - {channel: dynamics, mode: push, severity: [0 N, 60 N], every: 1.5 s, duration: 0.2 s}
  - {channel: latency, mode: fixed, param: action_delay, severity: [0 ms, 20 ms]}
  - {channel: action, mode: correlated, param: joint_target, severity: [0, 0.015]}
  - {channel: action, mode: correlated, param: gripper, severity: [0, 0.4], time_constant: 0.5 s}
card:
  description: Grasps a drawer's handle and pulls it open, given the handle's position.
  credit: Imitates the task's scripted expert.
  observation:
    - {term: joint_position}
    - {term: signal, name: handle_position, minus: tool_position}
    - {term: signal, name: handle_position, minus: tool_position, clip: 0.05, scale: 20}
    - {term: signal, name: gripper_width}
    - {term: signal, name: drawer_opening}
  action: {scale: 0.05, clip: 2.5, relative: true, gripper: {binary: true}}
hidden: [128, 128, 128]
rounds: 8
episodes: 32
updates: 4000
learning_rate: 0.002
