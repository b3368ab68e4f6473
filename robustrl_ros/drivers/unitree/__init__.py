"""Unitree's robots."""
