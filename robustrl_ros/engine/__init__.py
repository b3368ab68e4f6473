"""A scenario, its plan, and the loop that runs it."""
