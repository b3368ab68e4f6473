# What `robustrl train --from POLICY --against RESULTS` uses for a SAC checkpoint.
format: 1
method: sac
steps: 100000
decay_learning_rate: true
hyperparameters: {learning_starts: 10000, gradient_steps: 16, ent_coef: auto_0.05}
