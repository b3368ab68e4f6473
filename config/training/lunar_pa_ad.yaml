# The PA-AD attacker of lunar_dqn. For another policy: --set policy=PATH
format: 1
method: pa_ad
task: gym:LunarLander-v3
task_options: {max_steps: 400}  # a batch waits for its last episode, and one that hovers takes 1,000 steps
policy: lunar_dqn
options: {severity: 0.05}
hidden: [64, 64]
steps: 600000
batch: 64
rollout: 4096
decay_learning_rate: true
hyperparameters: {learning_rate: 1.5e-3, batch_size: 512, n_epochs: 6, gamma: 0.995, ent_coef: 0.003}
