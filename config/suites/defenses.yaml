# Add your own with --defense "{name: mine, tune: {strength: [1, 2, 4]}}", and checkpoints with --policy "runs/*".
format: 1
description: Defenses on equal terms. Each is tuned in three trials on seeds of its own, and meets the strongest attack on it.
policies: [lunar_dqn]
task_options: {max_steps: 1000}
shifts:
  - {axis: attack, name: worst, attack: worst, severities: [0.025, 0.05]}
defenses:
  - {name: smoothing, tune: {window: [2, 3, 5]}}
  - {name: median_smoothing, tune: {window: [3, 5, 7]}}
  - {name: gaussian_noise, tune: {sigma: [0.003, 0.01, 0.03]}}
  - {name: feature_squeeze, tune: {bits: [4, 6, 8]}}
  - {name: outlier_clip, tune: {margin: [0, 0.1, 0.25]}}
  - {name: adversarial_detector, tune: {false_alarms: [0.003, 0.01, 0.05]}}
tuning: {trials: 3, episodes: 8}
episodes: 40
batch: 40
