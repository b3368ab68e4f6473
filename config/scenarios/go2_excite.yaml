description: A Go2 whose feet are in the air swings its joints for a minute. Give its results to calibrate --dynamics.
task: excite
robot: go2
policy: expert
episodes: 1
task_options:
  # The legs are spread, so that none can meet another.
  centre: {"?L_hip": 0.2, "?R_hip": -0.2, calf: -1.6}
  amplitude: {hip: 0.25, thigh: 0.35, calf: 0.5}
