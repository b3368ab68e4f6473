description: The Franka puts a mug on a shelf, when the mug is three times as heavy and 5 cm out of place.
task: franka/scene
task_options:
  scene: scene.xml
  scene_spread:
    mug: {x: 3 cm, y: 3 cm, yaw: 15 deg}
  duration: 7 s
  success:
    - {body: mug, within: 3 cm, of: shelf_top, for: 0.5 s}
    - {body: mug, max_tilt: 10 deg}
    - {body: tool, beyond: 12 cm, of: mug}
policy: mug_policy:act
shifts:
  - {channel: dynamics, mode: scale, param: mass, bodies: mug, severity: 3}
  - {channel: semantic, mode: move, param: mug, severity: 5 cm}
