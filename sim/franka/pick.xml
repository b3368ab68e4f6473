<mujoco model="pick">
  <include file="table.xml"/>
  <worldbody>
    <body name="object" pos="0.5 0 0.02">
      <freejoint name="object_joint"/>
      <geom class="scene" size="0.02 0.02 0.02" mass="0.1" contype="4" rgba="0.85 0.15 0.12 1"/>
    </body>
  </worldbody>
</mujoco>
