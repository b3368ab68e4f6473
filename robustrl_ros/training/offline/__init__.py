"""Reinforcement learning from a dataset, with no simulator."""
