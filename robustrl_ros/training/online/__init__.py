"""Reinforcement learning from episodes that are simulated as it goes."""
