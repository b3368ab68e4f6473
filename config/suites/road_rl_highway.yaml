# Needs `pip install highway-env`. The paper has three policies, three attacks, eight defenses, five budgets and 120 episodes.
format: 1
description: A small part of the highway half of RoAd-RL's benchmark, on highway-fast-v0.
policies: [highway_dqn]
task_options: {max_steps: 30}
shifts:
  - {axis: attack, name: pgd, attack: pgd, paper: true, severities: [0.025, 0.05]}
defenses: [smoothing, median_smoothing, feature_squeeze]
episodes: 20
