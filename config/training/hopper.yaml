# For PPO and the methods that build on it: robustrl train hopper --set method=atla
format: 1
method: ppo
task: gym:Hopper-v5
steps: 1000000
rollout: 4096
decay_learning_rate: true
hyperparameters: {learning_rate: 6e-4, batch_size: 256, n_epochs: 8, gamma: 0.995, policy_kwargs: {log_std_init: -0.5}}
