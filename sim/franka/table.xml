<!-- The FR3 on a table whose top is z = 0. Every task's scene includes this. -->
<mujoco model="table">
  <include file="fr3.xml"/>

  <!-- With the default cone, a pinched object creeps out of the fingers however hard they press. -->
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <size memory="1M"/>
  <statistic extent="1.5" center="0.4 0 0.4"/>

  <default>
    <default class="scene"><geom type="box" contype="0" conaffinity="5" solref="0.005 1" solimp="0.95 0.99 0.001"/></default>
  </default>

  <visual>
    <headlight ambient="0.35 0.35 0.35" diffuse="0.35 0.35 0.35" specular="0.1 0.1 0.1"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.55 0.65 0.78" rgb2="0.8 0.85 0.9" width="16" height="96"/>
    <material name="table" rgba="0.42 0.48 0.56 1"/>
  </asset>

  <worldbody>
    <light directional="true" dir="0.3 0.4 -1" diffuse="0.5 0.5 0.5" castshadow="false"/>
    <body name="table" pos="0.5 0 0">
      <geom class="scene" type="plane" size="0.9 0.7 1" material="table"/>
    </body>
  </worldbody>
</mujoco>
