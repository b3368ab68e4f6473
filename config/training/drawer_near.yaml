# `drawer` with a nearer cabinet. A straight pull then folds the elbow against its limit, and breaks the cost budget.
# robustrl train drawer_near --set method=ramu --set options.budget=7
format: 1
method: ppo
task: franka/drawer
task_options: {cabinet_offset: [-8 cm, 0 cm, 2 cm]}
from: franka_drawer
steps: 384000
warm_up: 23040
rollout: 7680
decay_learning_rate: true
hyperparameters: {learning_rate: 3e-4, batch_size: 480, n_epochs: 6, target_kl: 0.03, policy_kwargs: {log_std_init: -1.5}}
