# Starts from RL Baselines3 Zoo's settings for this environment.
format: 1
method: ppo
env: LunarLander-v3
steps: 1200000
good_enough: 220
envs: 16
hyperparameters: {n_steps: 1024, batch_size: 64, n_epochs: 4, gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01}
