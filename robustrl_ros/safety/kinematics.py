"""Where the FR3's arm and hand are, from Franka Robotics' Denavit-Hartenberg parameters. It needs no simulator."""

from __future__ import annotations

import numpy as np

_A = (0, 0, 0, 0.0825, -0.0825, 0, 0.088)
_D = (0.333, 0, 0.316, 0, 0.384, 0, 0)
_QUARTER_TURNS = (0, -1, 1, 1, -1, 1, 1)  # about x
_HAND = 0.107  # m from joint 7, and turned by -45°
_LINK_RADIUS = 0.06  # m
# In the hand's frame: the tool point, the tips of the open fingers, and the corners of the housing.
_POINTS = np.array([
    (0, 0, 0.1034), *((x, y, 0.1122) for x in (-0.009, 0.009) for y in (-0.048, 0.048)),
    *((x, y, z) for x in (-0.03, 0.03) for y in (-0.1, 0.1) for z in (0.0, 0.066)),
])  # fmt: skip


def _fixed(a: float, d: float, turns: int) -> np.ndarray:
    cos, sin = float(turns == 0), float(turns)
    return np.array([[1, 0, 0, a], [0, cos, -sin, -sin * d], [0, sin, cos, cos * d], [0, 0, 0, 1]])


_FIXED = np.array([_fixed(*link) for link in zip(_A, _D, _QUARTER_TURNS, strict=True)])
_IN_LINK = np.column_stack([_POINTS[:, :2], _POINTS[:, 2] + _HAND, np.ones(len(_POINTS))]).T


def reach(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (batch, 7) angles: the tool point, and the height of the lowest of elbow, wrist, hand and fingers."""
    angles = joints - np.array([0, 0, 0, 0, 0, 0, np.pi / 4])
    turns = np.zeros((*angles.shape, 4, 4))
    turns[..., 0, 0] = turns[..., 1, 1] = np.cos(angles)
    turns[..., 1, 0] = np.sin(angles)
    turns[..., 0, 1], turns[..., 2, 2], turns[..., 3, 3] = -turns[..., 1, 0], 1, 1
    links = _FIXED @ turns
    for joint in range(1, 7):
        links[:, joint] = links[:, joint - 1] @ links[:, joint]
    points = links[:, 6, :3] @ _IN_LINK
    return points[:, :, 0], np.minimum(points[:, 2].min(axis=1), links[:, 3:, 2, 3].min(axis=1) - _LINK_RADIUS)
