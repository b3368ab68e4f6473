# Starts from RL Baselines3 Zoo's settings for this environment.
format: 1
method: dqn
env: LunarLander-v3
steps: 200000
decay_learning_rate: true
hyperparameters:
  learning_rate: 6.3e-4
  batch_size: 128
  buffer_size: 50000
  learning_starts: 0
  target_update_interval: 250
  train_freq: 4
  gradient_steps: 2
  exploration_fraction: 0.12
  exploration_final_eps: 0.1
  policy_kwargs: {net_arch: [256, 256]}
