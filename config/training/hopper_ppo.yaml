# Stable-Baselines3's default network, on normalised observations.
format: 1
method: ppo
env: Hopper-v5
steps: 1500000
good_enough: 3550
envs: 8
normalize: true
decay_learning_rate: true
hyperparameters: {learning_rate: 4e-4, n_steps: 512, batch_size: 128, n_epochs: 10, gamma: 0.995}
