format: 1
task: g1/walk
task_options: {duration: 0.4 s}
policies: [g1_walk]
shifts:
  - {axis: action_delay, severities: [20 ms]}
  - {axis: mass, severities: [1.2]}
  - {channel: observation, mode: gauss, param: joint_velocity, severity: 0.5}
episodes: 4
batch: 2
