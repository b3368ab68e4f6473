<mujoco model="reach">
  <include file="table.xml"/>
  <worldbody>
    <body name="goal" mocap="true" pos="0.5 0 0.35">
      <geom type="sphere" size="0.02" contype="0" conaffinity="0" rgba="0.1 0.75 0.3 0.7"/>
    </body>
  </worldbody>
</mujoco>
