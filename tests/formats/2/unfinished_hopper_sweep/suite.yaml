format: 1
task: gym:Hopper-v5
task_options: {max_steps: 20}
policies: [hopper_ppo]
shifts:
  - {axis: mass, severities: [1.2]}
  - {channel: observation, mode: gauss, severity: 0.01}
defenses: [smoothing]
episodes: 4
batch: 2
