# Trains a walker for Gymnasium's ant. Copy it beside the ant.yaml that docs/robots.md drafts.
method: ppo
task: walk
robot: ant.yaml
task_options: {duration: 5 s}
card:
  observation: [base_linear_velocity, base_angular_velocity, projected_gravity, command, joint_position, joint_velocity, last_action]
  action: {scale: 0.25}
hidden: [64, 64]
steps: 600000
batch: 32
rollout: 4096
decay_learning_rate: true
hyperparameters: {learning_rate: 1e-3, batch_size: 512, n_epochs: 5, gamma: 0.97, policy_kwargs: {log_std_init: -0.5}}
