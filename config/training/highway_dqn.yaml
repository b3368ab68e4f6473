# Needs the `tasks` extra. It trains on highway-env's faster variant of highway-v0, whose steps cost a tenth as much.
format: 1
method: dqn
env: highway_env:highway-fast-v0
steps: 32000
normalize: true  # the gaps and speeds that matter are a few hundredths of the observation's range
decay_learning_rate: true
checkpoints: 5
selection_episodes: 24
hyperparameters:
  learning_rate: 7e-4
  batch_size: 128
  buffer_size: 32000
  learning_starts: 500
  gamma: 0.9
  n_steps: 2
  target_update_interval: 200
  train_freq: 1
  exploration_fraction: 0.3
  exploration_final_eps: 0.04
  policy_kwargs: {net_arch: [128, 128]}
