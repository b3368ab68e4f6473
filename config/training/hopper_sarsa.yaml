# The Robust Sarsa attacker of hopper_ppo. For another policy: --set policy=PATH
format: 1
method: robust_sarsa
task: gym:Hopper-v5
policy: hopper_ppo
steps: 2000000
batch: 64
