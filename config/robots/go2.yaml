# The Go2's joints in motor order. The limits are those of Unitree's go2_description (BSD-3-Clause), and the gains those
# that its unitree_rl_lab (Apache-2.0) trains with.
format: 1
model: ../../sim/go2/go2.xml
rate: 50
joints:
  FR_hip_joint: {position: 0, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.0472, 1.0472]}
  FR_thigh_joint: {position: 0.8, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.5708, 3.4907]}
  FR_calf_joint: {position: -1.5, kp: 25, kd: 0.5, max_effort: 45.43, max_speed: 15.7, range: [-2.7227, -0.83776]}
  FL_hip_joint: {position: 0, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.0472, 1.0472]}
  FL_thigh_joint: {position: 0.8, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.5708, 3.4907]}
  FL_calf_joint: {position: -1.5, kp: 25, kd: 0.5, max_effort: 45.43, max_speed: 15.7, range: [-2.7227, -0.83776]}
  RR_hip_joint: {position: 0, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.0472, 1.0472]}
  RR_thigh_joint: {position: 0.8, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-0.5236, 4.5379]}
  RR_calf_joint: {position: -1.5, kp: 25, kd: 0.5, max_effort: 45.43, max_speed: 15.7, range: [-2.7227, -0.83776]}
  RL_hip_joint: {position: 0, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-1.0472, 1.0472]}
  RL_thigh_joint: {position: 0.8, kp: 25, kd: 0.5, max_effort: 23.7, max_speed: 30.1, range: [-0.5236, 4.5379]}
  RL_calf_joint: {position: -1.5, kp: 25, kd: 0.5, max_effort: 45.43, max_speed: 15.7, range: [-2.7227, -0.83776]}
groups:
  front: F?_*
  rear: R?_*
  left: "?L_*"
  right: "?R_*"
  hip: "*_hip"
  thigh: "*_thigh"
  calf: "*_calf"
# Unitree's test results, from unitree_rl_lab's unitree_actuators.py. The thermal keys keep our assumed defaults.
# The knee's ratio is that of its max_effort to the hip's, and of the hip's max_speed to its own.
motors:
  Go2HV:
    {joints: [hip, thigh],
     peak: 20.2, braking: 23.4, corner_speed: 13.5, no_load_speed: 30}
  Go2HV knee:
    {joints: calf, ratio: 1.917,
     peak: 20.2, braking: 23.4, corner_speed: 13.5, no_load_speed: 30}
battery: {full: 33.6, empty: 24, capacity: 8, resistance: 0.1}  # assumed: eight lithium cells
floating: true
imu: [-0.02557, 0, 0.04232]
feet: [FR_calf, FL_calf, RR_calf, RL_calf]  # the makers' models have a foot as a shape of its calf
fall: {height: 0.15 m, tilt: 1 rad}
levels: legged
examples: {task: walk, policy: go2_walk, harden: harden_go2}
hardware: {driver: unitree_go2, state_topic: lowstate, command_topic: lowcmd}
safety:
  max_step: 0.75 rad
  overreach: 1 rad
  overtravel: 0.2 rad  # in public logs, a Go2 that lies has its knees at -2.81 rad
  max_speed: 125 %  # its knees' motors stop at their rated speed, but a landing drives them faster
  max_kp: 100
  max_kd: 10
  caps:
    obs_delay: 60 ms
    action_delay: 60 ms
    joint_position: 0.05 rad
    joint_velocity: 1 rad/s
    orientation: 0.1 rad
    angular_velocity: 0.3 rad/s
    linear_velocity: 0.3 m/s
    joint_target: 0.05 rad
