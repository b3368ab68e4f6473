"""Episodes in which the policy is a program of the user's, on a stand-in's topics."""
