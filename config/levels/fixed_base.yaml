# For a robot on a fixed base whose file names no levels. It takes the Franka's; an axis that names a part which the
# robot lacks is left out.
format: 1
like: franka
