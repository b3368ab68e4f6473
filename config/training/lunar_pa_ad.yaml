# The PA-AD attacker of lunar_dqn. For another policy: --set policy=PATH
format: 1
method: pa_ad
task: gym:LunarLander-v3  # whole episodes: cut short, they hide what it costs to be kept from landing
policy: lunar_dqn
options: {severity: 0.05}
hidden: [64, 64]
steps: 1000000
batch: 48
rollout: 6144
decay_learning_rate: true
hyperparameters: {learning_rate: 3e-3, batch_size: 512, n_epochs: 6, gamma: 0.995}
