"""Stand-ins: a MuJoCo robot behind its maker's own topics."""
