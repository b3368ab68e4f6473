# For SAC: robustrl train lunar --set method=dr_sac --set level=L2
format: 1
method: sac
task: gym:LunarLanderContinuous-v3
steps: 120000
batch: 8
decay_learning_rate: true
hyperparameters:
  learning_rate: 1.5e-3
  tau: 0.02
  learning_starts: 5000
  gradient_steps: 16
  policy_kwargs: {net_arch: [128, 128]}
