"""How every bundled policy is made."""
