"""What a robot is asked to do. A task works from signals, so it serves a simulator and a real robot alike."""
