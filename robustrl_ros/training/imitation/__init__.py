"""Learning from a teacher or from demonstrations."""
