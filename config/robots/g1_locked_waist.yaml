# The G1 with 29 motors whose waist is locked in roll and pitch, as in Unitree's g1_29dof_lock_waist_rev_1_0.
format: 1
like: g1
locked: [waist_roll_joint, waist_pitch_joint]
examples: {task: walk, harden: harden_g1}
