# Starts from RL Baselines3 Zoo's settings for this environment, with Stable-Baselines3's default network.
format: 1
method: sac
env: LunarLanderContinuous-v3
steps: 200000
good_enough: 250
envs: 4
decay_learning_rate: true
hyperparameters: {learning_rate: 1e-3, tau: 0.01, learning_starts: 10000, gradient_steps: 2}
