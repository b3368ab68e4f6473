"""Making policies and attackers: by imitation, and by reinforcement under the harness's own shifts."""
