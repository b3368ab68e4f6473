"""`robustrl watch`: the margins of each checkpoint that a trainer saves."""
