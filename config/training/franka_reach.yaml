# robustrl train franka_reach. The shifts take the student off the expert's path, so that it learns the way back.
format: 1
method: dagger
task: franka/reach
task_options: {duration: 2 s, initial_noise: 0.15}
teacher: expert
shifts:
  - {channel: semantic, mode: move, param: goal, severity: [0 cm, 5 cm]}
  - {channel: action, mode: correlated, param: joint_target, severity: [0, 0.02]}
card:
  description: Brings the tool point to a goal, with the hand pointing down.
  credit: Imitates the task's scripted expert.
  observation:
    - {term: joint_position}
    - {term: signal, name: goal, minus: tool_position}
    - {term: signal, name: goal, minus: tool_position, clip: 0.05, scale: 20}
  action: {scale: 0.05, clip: 2.5, relative: true}
hidden: [128, 128]
rounds: 5
episodes: 48
updates: 3000
learning_rate: 0.002
