"""`robustrl compare`: whether one policy is better than another."""
