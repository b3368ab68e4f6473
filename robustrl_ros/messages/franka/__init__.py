"""Franka's messages."""
