<!-- A mug and a shelf. The robot's base is the origin: x is forward, y to its left and z up. -->
<mujoco model="mug and shelf">
  <compiler meshdir="meshes"/>

  <default>
    <geom solref="0.005 1"/>
    <default class="board"><geom type="box" material="wood"/></default>
  </default>

  <asset>
    <mesh name="mug" file="mug.obj"/>
    <material name="glaze" rgba="0.8 0.2 0.15 1" specular="0.6"/>
    <material name="wood" rgba="0.72 0.55 0.36 1"/>
  </asset>

  <worldbody>
    <camera name="front" pos="1.3 0 0.7" xyaxes="0 1 0 -0.55 0 0.835" fovy="45"/>

    <body name="mug" pos="0.5 -0.15 0">
      <freejoint/>
      <geom type="mesh" mesh="mug" mass="0.24" condim="4" friction="1 0.01" material="glaze"/>
      <geom type="capsule" size="0.005" fromto="0.031 0 0.07 0.052 0 0.06" mass="0.003" material="glaze"/>
      <geom type="capsule" size="0.005" fromto="0.052 0 0.06 0.052 0 0.035" mass="0.004" material="glaze"/>
      <geom type="capsule" size="0.005" fromto="0.052 0 0.035 0.03 0 0.022" mass="0.003" material="glaze"/>
    </body>

    <body name="shelf" pos="0.5 0.3 0" childclass="board">
      <geom size="0.16 0.09 0.008" pos="0 0 0.192"/>
      <geom size="0.008 0.09 0.092" pos="-0.152 0 0.092"/>
      <geom size="0.008 0.09 0.092" pos="0.152 0 0.092"/>
      <geom size="0.144 0.005 0.092" pos="0 0.085 0.092"/>
      <site name="shelf_top" type="cylinder" size="0.04 0.0005" pos="0 0 0.2" rgba="0.1 0.7 0.3 1"/>
    </body>
  </worldbody>
</mujoco>
