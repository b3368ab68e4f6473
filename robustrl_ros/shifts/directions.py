"""Directions that the user states or that are drawn."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from robustrl_ros.core.options import one_of

Axis = Annotated[str, one_of("axis", "random", "x", "y", "z")]


def direction(axis: str, draw: np.ndarray) -> np.ndarray:
    """A unit vector for each episode: along `axis`, or horizontal at the heading of a draw from [-1, 1)."""
    if axis != "random":
        return np.eye(3)[["xyz".index(axis)]]
    return np.concatenate([np.cos(np.pi * draw), np.sin(np.pi * draw), 0 * draw], axis=1)
