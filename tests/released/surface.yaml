# What the docs have shown, besides commands.yaml and names.yaml. Add to it, and never remove.
python:  # each name, with the parameters that it takes by position, and those that it takes by keyword
  ShiftSpec: [[], [channel, mode, param, severity, resample, schedule]]
  make_shifted_env: [[env, specs], [seed, policy]]
  scenario: [[level, env], [schedule]]
  evaluate: [[policy, env], [nominal, severities, episodes, seeds, checkpoint, base, out]]
  evaluate_attacks: [[policy], [env_id, out, overwrite]]
classes: [InputError, RunError, Policy, Term, Shift, SignalShift, PlantShift, Attack, Defense, Metric]
decorators: [register_term, register_shift, register_attack, register_defense, register_metric]
gymnasium_ids: [robustrl/G1Walk-v0, robustrl/FrankaReach-v0, robustrl/FrankaDrawer-v0, robustrl/FrankaPick-v0]
operator_words: [arm, start, home, success, failure, void, stop, hoisted, finish, release, recover]
roles: [simulator, sensor_disruptor, defense, policy, actuator_disruptor, recorder]
launch_arguments: [scenario, policy, plant, out, set, namespace, overwrite, composed, view, video, trust_code,
  unsafe_network, dry_run, resume, allow_untested_severity, allow_failed_rehearsal]

topics:  # of a G1 with a shift on each edge, an attacker and a defense, under the run's namespace
  sensor_msgs/msg/JointState: [sensors/joint_states, sensors/values, disrupted/joint_states, disrupted/values,
    defended/joint_states, defended/values]
  sensor_msgs/msg/Imu: [sensors/imu, disrupted/imu, defended/imu]
  nav_msgs/msg/Odometry: [sensors/odom, disrupted/odom, defended/odom]
  trajectory_msgs/msg/JointTrajectory: [command/joint_trajectory, actuators/joint_trajectory]
  diagnostic_msgs/msg/DiagnosticArray: [sensors/frame, disrupted/frame, defended/frame, command/frame, actuators/frame,
    policy_state/frame, defense_state/frame, control, status]
companion: [format, trial, condition, episode, seed, step, now, sampled, due, last, layout]

results:
  run:
    files: [report.html, episodes.csv, summary.json, manifest.json, resolved.yaml, junit.xml, run.mcap, calibration.npz]
    columns: [condition, training_seed, seed, episode, episode_seed, return, cost, steps, terminated, success, upright,
      distance, tracking_error, yaw_rate_error, energy, action_jerk, latency, learner_return, learner_cost,
      dose_latency_fixed_action_delay, trajectory_hash, batch_first, batch_size, severity_changed]
    summary.json: [format, units, conditions/shifted/episodes, conditions/shifted/counted,
      conditions/shifted/metrics/return/mean, conditions/shifted/metrics/return/low,
      conditions/shifted/metrics/return/high, conditions/shifted/metrics/return/n, conditions/shifted/change/return/mean,
      conditions/shifted/readings/dose_latency_fixed_action_delay/mean, conditions/nominal/metrics/success_rate/mean,
      require/0/outcome, require/0/bound, require/0/needs]
    manifest.json: [format, status, reason, robot, scenario, seeds, shifts/latency_fixed_action_delay/value, assumptions,
      unlike_training, policy/sha256, versions, command, severity_changes]
  eval:
    files: [report.html, episodes.csv, summary.json, manifest.json]
    columns: [condition, seed, episode, return, trajectory_hash, attack, defense, epsilon, dose]
    summary.json: [conditions/nominal, conditions/random_actions, conditions/nominal+smoothing,
      conditions/pgd_0.05+smoothing/change/mean_return, conditions/pgd_0.05/metrics/median_return,
      conditions/pgd_0.05/metrics/cvar, conditions/pgd_0.05/metrics/worst_percentile,
      conditions/pgd_0.05/metrics/normalised_drop, conditions/pgd_0.05/metrics/termination_rate,
      conditions/pgd_0.05/metrics/safety_violations, curves/1/metrics/normalised_area, curves/1/metrics/area_ratio,
      curves/1/metrics/sensitivity, defenses/smoothing, notes]
  sweep:
    files: [report.html, episodes.csv, summary.json, manifest.json, junit.xml, journal.sqlite]
    columns: [condition, policy, shift, severity, defense, training_seed, seed, episode, return, trajectory_hash]
    summary.json: [format, conditions, contenders, curves, compounds]
    manifest.json: [format, status, kind, definition, subjects, cells]
  margins:
    files: [report.html, episodes.csv, summary.json, manifest.json, margins.json, junit.xml, journal.sqlite]
    margins.json: [mass_up/holds, mass_up/fails, mass_down/holds, mass_down/fails]

robot_file:  # as docs/robots.md gives it, with the keys of its tables
  format: 1
  rate: 25
  joints:
    shoulder: {position: 0, range: [-3.1, 3.1], max_speed: 3, max_effort: 150}
    elbow: {position: 1.2, range: [-2.6, 2.6], max_speed: 3, max_effort: 100}
  hardware: {state_topic: joint_states, command_topic: arm_controller/joint_trajectory, namespace: lab, prefix: left_,
    lookahead: 1, homing_speed: 0.3 rad/s}
  safety: {max_step: 0.02 rad}
hardware:  # a scenario's keys, for each robot
  g1_walk: {namespace: lab, state_topic: lowstate, command_topic: lowcmd, odometry_topic: odom, commands: cmd_vel,
    cmd_vel_topic: cmd_vel, max_command: [0.5, 0.3, 0.2]}
  franka_drawer: {namespace: lab, state_topic: franka/joint_states, command_topic: arm/joint_trajectory, objects: objects,
    base_frame: fr3_link0, gripper: hand, controller: arm, wrench_topic: wrench, grip_force: 40 N, action_timeout: 15 s,
    prefix: left_, lookahead: 0, homing_speed: 0.3 rad/s}

g1_joints: [left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint, left_knee_joint, left_ankle_pitch_joint, left_ankle_roll_joint,
  right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint, right_knee_joint, right_ankle_pitch_joint, right_ankle_roll_joint,
  waist_yaw_joint, waist_roll_joint, waist_pitch_joint, left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint,
  left_elbow_joint, left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint, right_shoulder_pitch_joint, right_shoulder_roll_joint,
  right_shoulder_yaw_joint, right_elbow_joint, right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
