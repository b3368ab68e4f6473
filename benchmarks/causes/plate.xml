<!-- A plate over the table, between the hand and the lower goals of `reach`. -->
<mujoco>
  <worldbody>
    <body name="plate" pos="0.5 0 0.4">
      <geom type="box" size="0.25 0.4 0.02"/>
    </body>
  </worldbody>
</mujoco>
