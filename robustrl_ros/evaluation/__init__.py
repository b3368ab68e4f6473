"""Scenarios, the in-process engine, and results."""
