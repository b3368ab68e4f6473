format: 1
description: Any policy under L1, L2 and L3 of its own task.
policies: [g1_walk]
shifts: [levels]
episodes: 20
