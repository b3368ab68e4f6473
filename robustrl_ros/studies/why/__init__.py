"""`robustrl why`: the cause of one failure, its proof, and what to change."""
