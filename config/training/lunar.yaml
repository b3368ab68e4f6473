# For SAC: robustrl train lunar --set method=dr_sac --set level=L2
# Both start from lunar_sac. From fresh weights, SAC with small networks and a few minutes of updates only hovers.
format: 1
method: sac
task: gym:LunarLanderContinuous-v3
from: lunar_sac
steps: 60000
batch: 8
decay_learning_rate: true
hyperparameters: {learning_rate: 3e-4, tau: 0.01, ent_coef: auto_0.05, learning_starts: 8000, gradient_steps: 12}
