# Needs `pip install highway-env`. A short run, on that package's faster variant of highway-v0.
format: 1
method: dqn
env: highway_env:highway-fast-v0
steps: 6000
checkpoints: 2
selection_episodes: 8
hyperparameters:
  learning_rate: 5e-4
  batch_size: 32
  buffer_size: 6000
  learning_starts: 200
  gamma: 0.8
  target_update_interval: 50
  train_freq: 1
  exploration_fraction: 0.4
  policy_kwargs: {net_arch: [128, 128]}
