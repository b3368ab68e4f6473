"""`robustrl disrupt`: shifts on any topic of someone else's graph."""
