"""`robustrl margins`: how much of each shift a policy can take."""
