<!--
  Franka Research 3 with the Franka Hand.

  Kinematics, inertias and limits: Franka Robotics' franka_description (Apache-2.0). The arm's armature and damping:
  MuJoCo Menagerie's Panda (Apache-2.0). The shapes are primitives fitted by eye. The joints have no dry friction,
  since the robot compensates for its own.

  There are no actuators here: the harness adds the motors and the hand's drive.
-->
<mujoco model="fr3">
  <compiler angle="radian"/>

  <!-- Collision bits: 1 is the robot against the scene, 2 the wrist and hand against the trunk, 4 loose objects. -->
  <default>
    <default class="fr3">
      <joint armature="0.1" damping="1"/>
      <geom contype="0" conaffinity="0" material="shell" solref="0.005 1" solimp="0.95 0.99 0.001"/>
      <site size="0.005" group="4"/>
      <default class="link"><geom contype="1"/></default>
      <default class="trunk"><geom contype="1" conaffinity="2"/></default>
      <default class="wrist"><geom contype="3"/></default>
      <default class="finger">
        <!-- Armature and damping stand for the hand's drive, and are ours: 40 N moves a finger at the real 0.05 m/s. -->
        <joint type="slide" axis="0 1 0" range="0 0.04" armature="2" damping="800" solreflimit="0.005 1"/>
        <geom type="box" contype="3"/>
      </default>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.93 0.93 0.94 1" specular="0.4"/>
    <material name="dark" rgba="0.16 0.16 0.18 1"/>
  </asset>

  <worldbody>
    <body name="fr3_link0" childclass="fr3">
      <inertial mass="2.3966" pos="-0.0172 0.0004 0.0745" quat="0.661377006 -0.25016086 -0.25016086 0.661377006" diaginertia="0.0115 0.010765564 0.006734436"/>
      <geom type="cylinder" size="0.075" fromto="0 0 0 0 0 0.05"/>
      <geom type="cylinder" size="0.062" fromto="0 0 0.05 0 0 0.136"/>
      <geom type="cylinder" size="0.058" fromto="0 0 0.136 0 0 0.144" material="dark"/>
      <geom class="trunk" type="box" size="0.075 0.07 0.035" pos="-0.07 0 0.035"/>
      <body name="fr3_link1" pos="0 0 0.333">
        <inertial mass="2.927465345" pos="4.13e-07 -0.018125132 -0.038603597" quat="0.998098003 -0.060536426 0.003804885 0.011010912" diaginertia="0.023928622 0.022724616 0.006106338"/>
        <joint name="fr3_joint1" range="-2.7437 2.7437" actuatorfrcrange="-87 87"/>
        <geom class="trunk" type="capsule" size="0.06" fromto="0 0 -0.2 0 0 -0.135"/>
        <geom class="trunk" type="capsule" size="0.056" fromto="0 0 -0.135 0 -0.058 0"/>
        <geom type="cylinder" size="0.06" fromto="0 -0.003 0 0 -0.11 0"/>
        <geom type="cylinder" size="0.046" fromto="0 0.003 0 0 -0.118 0" material="dark"/>
        <body name="fr3_link2" quat="0.707106781 -0.707106781 0 0">
          <inertial mass="2.935537034" pos="0.003182886 -0.074322164 0.008814608" quat="0.502599766 0.584436442 -0.465998079 0.434365412" diaginertia="0.062956724 0.04119245 0.024637066"/>
          <joint name="fr3_joint2" range="-1.7837 1.7837" actuatorfrcrange="-87 87"/>
          <geom type="cylinder" size="0.06" fromto="0 0 0.003 0 0 0.11"/>
          <geom type="cylinder" size="0.046" fromto="0 0 0.11 0 0 0.118" material="dark"/>
          <geom class="trunk" type="capsule" size="0.056" fromto="0 0 0.058 0 -0.135 0"/>
          <geom type="cylinder" size="0.058" fromto="0 -0.135 0 0 -0.19 0"/>
          <geom type="cylinder" size="0.054" fromto="0 -0.19 0 0 -0.197 0" material="dark"/>
          <body name="fr3_link3" pos="0 -0.316 0" quat="0.707106781 0.707106781 0 0">
            <inertial mass="2.24490137" pos="0.040701569 -0.004820056 -0.028973082" quat="0.921025385 -0.244161203 0.155271843 0.260745474" diaginertia="0.026740891 0.018986875 0.017158687"/>
            <joint name="fr3_joint3" range="-2.9007 2.9007" actuatorfrcrange="-87 87"/>
            <geom type="cylinder" size="0.057" fromto="0 0 -0.119 0 0 -0.08"/>
            <geom class="link" type="capsule" size="0.053" fromto="0 0 -0.085 0.0825 0.05 0"/>
            <geom type="cylinder" size="0.055" fromto="0.0825 0.003 0 0.0825 0.1 0"/>
            <geom type="cylinder" size="0.042" fromto="0.0825 -0.003 0 0.0825 0.108 0" material="dark"/>
            <body name="fr3_link4" pos="0.0825 0 0" quat="0.707106781 0.707106781 0 0">
              <inertial mass="2.615595579" pos="-0.045910096 0.063049296 -0.008518787" quat="0.438018448 0.80331109 0.009378119 0.403414406" diaginertia="0.051389992 0.037271661 0.016004664"/>
              <joint name="fr3_joint4" range="-3.0421 -0.1518" actuatorfrcrange="-87 87"/>
              <geom type="cylinder" size="0.055" fromto="0 0 0.003 0 0 0.1"/>
              <geom type="cylinder" size="0.042" fromto="0 0 0.1 0 0 0.108" material="dark"/>
              <geom class="link" type="capsule" size="0.053" fromto="0 0 0.05 -0.0825 0.085 0"/>
              <geom type="cylinder" size="0.056" fromto="-0.0825 0.08 0 -0.0825 0.12 0"/>
              <geom type="cylinder" size="0.052" fromto="-0.0825 0.12 0 -0.0825 0.127 0" material="dark"/>
              <body name="fr3_link5" pos="-0.0825 0.384 0" quat="0.707106781 -0.707106781 0 0">
                <inertial mass="2.327120759" pos="-0.00160396 0.029253626 -0.097296599" quat="0.919030774 0.125603977 0.07515312 -0.366002849" diaginertia="0.057933455 0.044914372 0.013063375"/>
                <joint name="fr3_joint5" range="-2.8065 2.8065" actuatorfrcrange="-12 12"/>
                <geom class="link" type="capsule" size="0.055" fromto="0 0 -0.255 0 0.005 -0.205"/>
                <geom class="link" type="capsule" size="0.034" fromto="0 0.02 -0.2 0 0.075 -0.09"/>
                <geom class="link" type="capsule" size="0.032" fromto="0 0.075 -0.09 0 0.075 0"/>
                <geom type="cylinder" size="0.046" fromto="0 0.035 0 0 0.105 0"/>
                <geom type="cylinder" size="0.035" fromto="0 0.028 0 0 0.112 0" material="dark"/>
                <body name="fr3_link6" quat="0.707106781 0.707106781 0 0">
                  <inertial mass="1.817037652" pos="0.059713122 -0.041029467 -0.010169273" quat="0.621300831 0.5526653 0.510010658 0.220080605" diaginertia="0.017503895 0.016112298 0.001935287"/>
                  <joint name="fr3_joint6" range="0.5445 4.5169" actuatorfrcrange="-12 12"/>
                  <geom type="cylinder" size="0.046" fromto="0 0 -0.028 0 0 0.045"/>
                  <geom class="wrist" type="capsule" size="0.043" fromto="0 0 0.005 0.088 0.005 0"/>
                  <geom type="cylinder" size="0.044" fromto="0.088 -0.048 0 0.088 0.06 0"/>
                  <geom type="cylinder" size="0.034" fromto="0.088 -0.055 0 0.088 0.067 0" material="dark"/>
                  <body name="fr3_link7" pos="0.088 0 0" quat="0.707106781 0.707106781 0 0">
                    <inertial mass="0.627143286" pos="0.004522582 0.008626192 -0.016163325" quat="0.727578784 0.097868319 -0.249060088 0.631680281" diaginertia="0.000223836 0.000223642 5.64e-07"/>
                    <joint name="fr3_joint7" range="-3.0159 3.0159" actuatorfrcrange="-12 12"/>
                    <geom class="wrist" type="sphere" size="0.04" pos="0 0 0.065"/>
                    <geom type="cylinder" size="0.044" fromto="0 0 0.055 0 0 0.095"/>
                    <geom type="cylinder" size="0.0315" fromto="0 0 0.095 0 0 0.107" material="dark"/>
                    <site name="flange" pos="0 0 0.107"/>
                    <body name="fr3_hand" pos="0 0 0.107" quat="0.923879533 0 0 -0.382683432">
                      <inertial mass="0.6544" pos="-3.76e-05 0.0119128 0.020726" quat="0.702180578 0.711998902 0 0" diaginertia="0.00186 0.001740278 0.000299722"/>
                      <geom class="wrist" type="capsule" size="0.028" fromto="0 -0.072 0.036 0 0.072 0.036"/>
                      <geom type="box" size="0.022 0.095 0.012" pos="0 0 0.052"/>
                      <geom type="cylinder" size="0.034" fromto="0 0 0 0 0 0.03"/>
                      <site name="tool" pos="0 0 0.1034"/>
                      <body name="fr3_leftfinger" pos="0 0 0.0584">
                        <inertial mass="0.0291" pos="0 0.015285 0.0219675" quat="0.705067044 -0.053669943 0.053669943 0.705067044" diaginertia="8.692e-06 8.49e-06 1.608e-06"/>
                        <joint name="fr3_finger_joint1" class="finger"/>
                        <geom class="finger" size="0.009 0.004 0.02" pos="0 0.004 0.0338" material="dark"/>
                        <geom class="finger" size="0.0105 0.008 0.018" pos="0 0.016 0.018"/>
                      </body>
                      <body name="fr3_rightfinger" pos="0 0 0.0584" quat="0 0 0 1">
                        <inertial mass="0.0291" pos="0 0.015285 0.0219675" quat="0.705067044 -0.053669943 0.053669943 0.705067044" diaginertia="8.692e-06 8.49e-06 1.608e-06"/>
                        <joint name="fr3_finger_joint2" class="finger"/>
                        <geom class="finger" size="0.009 0.004 0.02" pos="0 0.004 0.0338" material="dark"/>
                        <geom class="finger" size="0.0105 0.008 0.018" pos="0 0.016 0.018"/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- One motor drives both fingers. -->
  <equality>
    <joint joint1="fr3_finger_joint1" joint2="fr3_finger_joint2" solref="0.005 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <tendon>
    <fixed name="width">
      <joint joint="fr3_finger_joint1" coef="1"/>
      <joint joint="fr3_finger_joint2" coef="1"/>
    </fixed>
  </tendon>
</mujoco>
