# robustrl train g1_walk --teacher PATH, where PATH is the export folder of unitree_rl_lab's G1 velocity policy.
format: 1
method: dagger
task: g1/walk
task_options:
  duration: 8 s
  initial_noise: 0.03
  random_commands: {every: 3 s, low: [-0.5, -0.3, -0.3], high: [1.0, 0.3, 0.3], standing: 0.1}
shifts:
  - {channel: dynamics, mode: uniform, param: mass, severity: [0.8, 1.3]}
  - {channel: dynamics, mode: uniform, param: friction, severity: [0.4, 1.2]}
  - {channel: dynamics, mode: uniform, param: kp, severity: [0.85, 1.15]}
  - {channel: dynamics, mode: push, severity: [0, 0.9], every: 2.5 s}
  - {channel: latency, mode: fixed, param: action_delay, severity: [0 ms, 50 ms]}
  - {channel: observation, mode: gauss, param: joint_position, severity: [0, 0.01]}
  - {channel: observation, mode: gauss, param: joint_velocity, severity: [0, 0.8]}
  - {channel: observation, mode: gauss, param: angular_velocity, severity: [0, 0.1]}
  - {channel: observation, mode: gauss, param: orientation, severity: [0, 0.02]}
  - {channel: action, mode: correlated, severity: [0, 0.04]}
card:
  description: Walks at a commanded velocity, from only what a real G1 reports.
  credit: Imitates the G1 velocity policy of Unitree's unitree_rl_lab (Apache-2.0), and has its pose and gains.
  observation:
    - {term: base_angular_velocity, history: 5}
    - {term: projected_gravity, history: 5}
    - {term: command}
    - {term: joint_position, history: 5}
    - {term: joint_velocity, history: 5}
    - {term: last_action, history: 5}
  action: {scale: 0.25}
hidden: [256, 128, 128]
rounds: 12
episodes: 32
updates: 2000
