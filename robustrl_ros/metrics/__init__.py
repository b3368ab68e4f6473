"""Metrics over episodes, their intervals, and the requirements that are judged on them."""

from robustrl_ros.metrics import built_in  # noqa: F401 - it registers them
