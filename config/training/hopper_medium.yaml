# hopper_ppo's recipe, stopped at about half of its return, as the policies of D4RL's medium datasets were.
format: 1
method: ppo
env: Hopper-v5
steps: 1500000
checkpoints: 150
selection_episodes: 8
good_enough: 1800
envs: 8
normalize: true
decay_learning_rate: true
hyperparameters: {learning_rate: 4e-4, n_steps: 512, batch_size: 128, n_epochs: 10, gamma: 0.995}
