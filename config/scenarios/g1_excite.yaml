description: A hanging G1 swings its joints for a minute. Run it on the robot, and give its results to calibrate --dynamics.
task: excite
robot: g1
policy: expert
episodes: 1
task_options:
  # The legs and arms are spread, so that no limb can meet another.
  centre:
    {"*_hip_pitch": -0.3, left_hip_roll: 0.25, right_hip_roll: -0.25, "*_knee": 0.7, "*_ankle_pitch": -0.15,
     "*_shoulder_pitch": 0, left_shoulder_roll: 0.7, right_shoulder_roll: -0.7, "*_elbow": 0.6, "*_wrist_roll": 0}
  amplitude:
    {arms: 0.5, "*_shoulder_roll": 0.25, waist: 0.15, "*_hip_pitch": 0.3, "*_hip_roll": 0.12, "*_hip_yaw": 0.25,
     "*_knee": 0.5, "*_ankle_pitch": 0.4, "*_ankle_roll": 0.2}
