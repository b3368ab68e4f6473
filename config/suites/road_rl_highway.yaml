# Needs the `tasks` extra. The paper also has PPO and SAC, the budgets 0.005 and 0.025, and 120 episodes of highway-v0.
format: 1
description: The DQN of the highway half of RoAd-RL's benchmark, with the paper's attacks and defenses, on highway-fast-v0.
policies: [highway_dqn]
task_options: {max_steps: 30}
shifts:
  - {axis: attack, name: fgsm, attack: fgsm, paper: true, severities: [0.01, 0.05]}
  - {axis: attack, name: pgd, attack: pgd, paper: true, severities: [0.01, 0.05]}
  - {axis: attack, name: jsma, attack: jsma, paper: true, severities: [0.01, 0.05]}
defenses: [normalize_clip, smoothing, median_smoothing, gaussian_noise, feature_squeeze, outlier_clip, adversarial_detector]
episodes: 32  # enough to show the harm; it takes about 120 to rank the defenses
