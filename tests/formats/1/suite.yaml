format: 1
task: g1/walk
task_options: {duration: 0.2 s}
policies: {walker: g1_walk}
shifts:
  - {axis: action_delay, severity: 20 ms}
  - parts: [{axis: mass, severity: 1.2}, {channel: observation, mode: gauss, param: joint_velocity, severity: 0.5}]
episodes: 2
require: {success_rate: ">= 0.9"}
