<!--
  A cabinet whose top drawer slides 0.4 m towards the robot. The cabinet's origin is the middle of the shut drawer's
  handle. It reaches below the table, so that it stands on it at any height of the handle that is drawn.
-->
<mujoco model="drawer">
  <include file="table.xml"/>

  <asset>
    <material name="carcass" rgba="0.62 0.46 0.3 1"/>
    <material name="drawer" rgba="0.8 0.66 0.47 1"/>
    <material name="steel" rgba="0.25 0.26 0.28 1" specular="0.8"/>
  </asset>

  <worldbody>
    <body name="cabinet" mocap="true" pos="0.8 0 0.6" childclass="scene">
      <geom size="0.225 0.23 0.45" pos="0.295 0 -0.35" material="carcass"/>
      <geom size="0.008 0.21 0.22" pos="0.062 0 -0.31" material="drawer"/>
      <body name="drawer">
        <inertial mass="2" pos="0.26 0 -0.02" diaginertia="0.04 0.04 0.07"/>
        <joint name="drawer_joint" type="slide" axis="-1 0 0" range="0 0.4" damping="20" frictionloss="4" solreflimit="0.005 1"/>
        <geom size="0.01 0.21 0.08" pos="0.06 0 0" material="drawer"/>
        <geom size="0.215 0.19 0.005" pos="0.285 0 -0.06" material="drawer"/>
        <geom size="0.215 0.005 0.06" pos="0.285 0.19 -0.005" material="drawer"/>
        <geom size="0.215 0.005 0.06" pos="0.285 -0.19 -0.005" material="drawer"/>
        <body name="handle">
          <geom type="capsule" size="0.01" fromto="0 -0.08 0 0 0.08 0" mass="0.1" material="steel"/>
          <geom type="capsule" size="0.006" fromto="0 -0.07 0 0.05 -0.07 0" mass="0.01" material="steel"/>
          <geom type="capsule" size="0.006" fromto="0 0.07 0 0.05 0.07 0" mass="0.01" material="steel"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
