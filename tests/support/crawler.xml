<!-- A small four-legged robot that no code of the harness names. Each leg swings about the vertical, and lifts. -->
<mujoco model="crawler">
  <compiler angle="radian"/>
  <default>
    <joint range="-1 1" armature="0.01" damping="0.1"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="1" density="800"/>
    <motor ctrlrange="-1 1" gear="20"/>
  </default>
  <worldbody>
    <body name="shell" pos="0 0 0.3">
      <freejoint/>
      <geom type="box" size="0.15 0.08 0.03"/>
      <site name="imu" pos="0.05 0 0"/>
      <body name="front_left_arm" pos="0.13 0.08 0">
        <joint name="front_left_swing" axis="0 0 -1"/>
        <joint name="front_left_lift" axis="1 0 0"/>
        <geom fromto="0 0 0 0 0.15 0"/>
        <body name="front_left_paw" pos="0 0.15 0"><geom fromto="0 0 0 0 0 -0.13"/></body>
      </body>
      <body name="front_right_arm" pos="0.13 -0.08 0">
        <joint name="front_right_swing" axis="0 0 1"/>
        <joint name="front_right_lift" axis="-1 0 0"/>
        <geom fromto="0 0 0 0 -0.15 0"/>
        <body name="front_right_paw" pos="0 -0.15 0"><geom fromto="0 0 0 0 0 -0.13"/></body>
      </body>
      <body name="rear_left_arm" pos="-0.13 0.08 0">
        <joint name="rear_left_swing" axis="0 0 -1"/>
        <joint name="rear_left_lift" axis="1 0 0"/>
        <geom fromto="0 0 0 0 0.15 0"/>
        <body name="rear_left_paw" pos="0 0.15 0"><geom fromto="0 0 0 0 0 -0.13"/></body>
      </body>
      <body name="rear_right_arm" pos="-0.13 -0.08 0">
        <joint name="rear_right_swing" axis="0 0 1"/>
        <joint name="rear_right_lift" axis="-1 0 0"/>
        <geom fromto="0 0 0 0 -0.15 0"/>
        <body name="rear_right_paw" pos="0 -0.15 0"><geom fromto="0 0 0 0 0 -0.13"/></body>
      </body>
    </body>
  </worldbody>
  <sensor><gyro site="imu"/></sensor>
  <actuator>
    <motor joint="front_left_swing"/> <motor joint="front_left_lift"/>
    <motor joint="front_right_swing"/> <motor joint="front_right_lift"/>
    <motor joint="rear_left_swing"/> <motor joint="rear_left_lift"/>
    <motor joint="rear_right_swing"/> <motor joint="rear_right_lift"/>
  </actuator>
</mujoco>
