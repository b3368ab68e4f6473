format: 1
method: atla
options: {epsilon: 0.05}
task: gym:InvertedPendulum-v5
shifts:
  - {channel: dynamics, mode: scale, param: mass, severity: [0.8, 1.2]}
steps: 400
batch: 4
rollout: 64
checkpoints: 2
hyperparameters: {n_epochs: 1, policy_kwargs: {net_arch: [4]}}
