# What `robustrl train --from POLICY --against RESULTS` uses for a PPO checkpoint, or an arm's card.
format: 1
method: ppo
steps: 400000
warm_up: 20000
rollout: 4096
decay_learning_rate: true
hyperparameters: {learning_rate: 1e-4, batch_size: 256, n_epochs: 5, target_kl: 0.03, policy_kwargs: {log_std_init: -1.5}}
