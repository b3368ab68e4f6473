"""Metrics over episodes, their intervals, and the requirements that are judged on them."""
