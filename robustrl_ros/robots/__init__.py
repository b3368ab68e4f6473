"""What the harness knows of a robot: its file, its driver's settings and its safety limits."""
