# The FR3's arm. The ready pose and limits are from Franka Robotics' franka_description, and the gains are those of
# fr3_arm_controller in its franka_ros2 (both Apache-2.0). The hand is not a joint here: it takes the `gripper` action.
format: 1
replaces: [551c33f140305a756f79085d25fc3240ff2001fa7c644a557da5edf424e0e59b]  # delete this line if you change the robot
model: ../../sim/franka/fr3.xml
rate: 60
joints:
  fr3_joint1: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-2.7437, 2.7437]}
  fr3_joint2: {position: -0.785398163, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-1.7837, 1.7837]}
  fr3_joint3: {position: 0, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-2.9007, 2.9007]}
  fr3_joint4: {position: -2.35619449, kp: 600, kd: 30, max_effort: 87, max_speed: 2.62, range: [-3.0421, -0.1518]}
  fr3_joint5: {position: 0, kp: 250, kd: 10, max_effort: 12, max_speed: 5.26, range: [-2.8065, 2.8065]}
  fr3_joint6: {position: 1.570796327, kp: 150, kd: 10, max_effort: 12, max_speed: 4.18, range: [0.5445, 4.5169]}
  fr3_joint7: {position: 0.785398163, kp: 50, kd: 5, max_effort: 12, max_speed: 5.26, range: [-3.0159, 3.0159]}
trunk: fr3_hand
tool:
  body: fr3_hand
  position: [0, 0, 0.1034]
  dh:  # the last row goes on through the flange to the tool point, and turns as the hand does
    - [0, 0.333 m, 0, 0]
    - [0, 0, -90 deg, 0]
    - [0, 0.316 m, 90 deg, 0]
    - [0.0825 m, 0, 90 deg, 0]
    - [-0.0825 m, 0.384 m, -90 deg, 0]
    - [0, 0, 90 deg, 0]
    - [0.088 m, 0.2104 m, 90 deg, -45 deg]
  outline: [  # the tool point, the tips of the open fingers, and the corners of the housing
    [0, 0, 0],
    [0.009, 0.048, 0.0088], [0.009, -0.048, 0.0088], [-0.009, 0.048, 0.0088], [-0.009, -0.048, 0.0088],
    [0.03, 0.1, -0.0374], [0.03, -0.1, -0.0374], [-0.03, 0.1, -0.0374], [-0.03, -0.1, -0.0374],
    [0.03, 0.1, -0.1034], [0.03, -0.1, -0.1034], [-0.03, 0.1, -0.1034], [-0.03, -0.1, -0.1034]]
  link_radius: 6 cm
  damping: 1
  # Holding these at zero keeps the arm in one upright plane. They line up with joints 1 and 7 when the arm reaches
  # straight ahead, and solving for all seven there winds the elbow down to the table.
  redundant: [fr3_joint3, fr3_joint5]
gripper:  # against the fingers' damping in fr3.xml, this force moves the width at 0.1 m/s
  {tendon: width, fingers: [fr3_finger_joint1, fr3_finger_joint2], width: 0.08 m, force: 40 N, depth: 0.002 m}
torque_rate: 1000
reflexes:  # the limits on speed are libfranka's
  wrench: [100, 100, 100, 30, 30, 30]  # until a service sets others
  lag: 0.02 s  # our guess
  ends: [[-2.7501, 2.7501], [-1.7918, 1.7918], [-2.9065, 2.9065], [-3.0481, -0.1458], [-2.8101, 2.8101], [0.54092, 4.5205], [-3.0196, 3.0196]]
  gain: [12, 5.17, 7, 8, 34, 11, 34]
  offset: [0.30, 0.20, 0.20, 0.30, 0.35, 0.35, 0.35]
cameras:
  scene: {body: world, position: [0.98, 0, 0.56], axes: [0, 1, 0, -0.75, 0, 0.661], field_of_view: 42}
  wrist: {body: fr3_hand, position: [0.065, 0, 0.03], axes: [0, 1, 0, 0.94, 0, 0.342], field_of_view: 80}
scenes:
  reach: ../../sim/franka/reach.xml
  drawer: ../../sim/franka/drawer.xml
  pick: ../../sim/franka/pick.xml
levels: franka
examples: {task: drawer, scenario: franka_reach}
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
