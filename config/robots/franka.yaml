# The FR3's arm. The ready pose and limits are from Franka Robotics' franka_description, and the gains are those of
# fr3_arm_controller in its franka_ros2 (both Apache-2.0). The hand is not a joint here: it takes the `gripper` action.
format: 1
rate: 60
joints:
  fr3_joint1: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-2.7437, 2.7437]}
  fr3_joint2: {position: -0.785398163, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-1.7837, 1.7837]}
  fr3_joint3: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-2.9007, 2.9007]}
  fr3_joint4: {position: -2.35619449, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-3.0421, -0.1518]}
  fr3_joint5: {position: 0, kp: 250, kd: 10, max_effort: 12, max_speed: 5.26, range: [-2.8065, 2.8065]}
  fr3_joint6: {position: 1.570796327, kp: 150, kd: 10, max_effort: 12, max_speed: 4.18, range: [0.5445, 4.5169]}
  fr3_joint7: {position: 0.785398163, kp: 50, kd: 5, max_effort: 12, max_speed: 5.26, range: [-3.0159, 3.0159]}
hardware:
  driver: franka
  state_topic: franka/joint_states
  command_topic: fr3_arm_controller/joint_trajectory
  lookahead: 0  # a step, as in the simulator. Along a ramp, the controller's damping would push instead of brake
safety:
  max_step: 0.04 rad
  max_speed: 90 %
  caps:
    joint_position: 0.02 rad
    joint_velocity: 0.2 rad/s
    joint_target: 0.02 rad
    gripper: 0.2
    gripper_width: 1 cm
    tool_position: 2 cm
    tool_orientation: 0.1 rad
    handle_position: 2 cm
    drawer_opening: 2 cm
    object_position: 2 cm
    object_orientation: 0.1 rad
    # Of images and words, by mode. For a factor, it is the distance from 1.
    blur: 4 px
    motion_blur: 12 px
    brightness: 0.75
    contrast: 0.75
    colour: 30 deg
    noise: 0.1
    jpeg: 90
    occlusion: 0.25
    frozen: 0.3
    image_delay: 300 ms
    adversarial: 0.032
    patch: 0.05
    reword: 1
    misspell: 1
    empty: 1
