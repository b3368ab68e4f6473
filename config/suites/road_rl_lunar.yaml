# RoAd-RL counts 480 cells of 120 episodes. Those with no attack, or with a budget of 0, are all the nominal twin of
# their defense, which leaves 312 that differ.
format: 1
description: The LunarLander half of RoAd-RL's benchmark, with the paper's own attack settings.
policies: [lunar_dqn, lunar_ppo, lunar_sac]
task_options: {max_steps: 1000}
shifts:
  - {axis: attack, name: fgsm, attack: fgsm, paper: true}
  - {axis: attack, name: pgd, attack: pgd, paper: true}
  - {axis: attack, name: jsma, attack: jsma, paper: true}
defenses: [normalize_clip, smoothing, median_smoothing, gaussian_noise, feature_squeeze, outlier_clip, adversarial_detector]
seeds: [0, 1, 2]
episodes: 40
batch: 120
