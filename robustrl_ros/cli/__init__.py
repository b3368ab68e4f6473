"""The `robustrl` command."""
