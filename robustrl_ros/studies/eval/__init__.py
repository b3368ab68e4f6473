"""`robustrl eval`: return against an attacker's budget."""
