# For PPO and the methods with a cost budget: robustrl train drawer --set method=ramu
# All start from franka_drawer, which imitates the task's expert.
format: 1
method: ppo
task: franka/drawer
from: franka_drawer
steps: 230400
warm_up: 23040
rollout: 7680
decay_learning_rate: true
hyperparameters: {learning_rate: 1e-4, batch_size: 480, n_epochs: 6, target_kl: 0.03, policy_kwargs: {log_std_init: -1.5}}
