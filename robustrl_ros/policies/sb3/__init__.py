"""Stable-Baselines3 checkpoints, and RL Zoo's folders."""
