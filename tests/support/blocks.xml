<mujoco>
  <worldbody>
    <site name="target" pos="0.5 0.3 0.02"/>
    <body name="object" pos="0.5 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>
  </worldbody>
</mujoco>
