# The optimal attacker of hopper_ppo. For another policy: --set policy=PATH
format: 1
method: optimal_attack
task: gym:Hopper-v5
policy: hopper_ppo
options: {severity: 0.075, units: normalised, ramp: 0.3}
hidden: [64, 64]
steps: 3000000
batch: 64
rollout: 4096
decay_learning_rate: true
hyperparameters: {learning_rate: 1.5e-3, batch_size: 512, n_epochs: 8, gamma: 0.995}
