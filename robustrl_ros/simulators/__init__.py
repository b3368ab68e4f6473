"""Physics for a batch of robots. A simulator knows nothing of the task."""
