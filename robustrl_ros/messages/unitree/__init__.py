"""Unitree's messages."""
