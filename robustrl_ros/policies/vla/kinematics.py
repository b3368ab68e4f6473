"""The FR3's tool pose from its joints, and back. A policy uses this on the joints that it is told, noise and all."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core import rotations

# Craig's parameters a, d and α, from Franka Robotics' franka_description. The last d reaches the tool point.
_A = (0, 0, 0, 0.0825, -0.0825, 0, 0.088)
_D = (0.333, 0, 0.316, 0, 0.384, 0, 0.107 + 0.1034)
_ALPHA = np.pi / 2 * np.array([0, -1, 1, 1, -1, 1, 1])
_HAND = np.array([0, 0, 0, 0, 0, 0, -np.pi / 4])  # the hand is the flange, turned
_LINKS = np.array(
    [
        [[1, 0, 0, a], [0, c, -s, -s * d], [0, s, c, c * d], [0, 0, 0, 1]]
        for a, d, c, s in zip(_A, _D, np.cos(_ALPHA), np.sin(_ALPHA), strict=True)
    ]
)
LOW = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
HIGH = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
JOINT_DAMPING = 1.0  # N·m·s/rad, of the joints themselves

_DAMPING = 0.01
_LEVER = np.repeat([1.0, 0.2], 3)  # a radian of error counts as 0.2 m
_STRIDE = 0.2  # rad, the most that a joint moves in one iteration
_PULL = 0.02  # of the way to the rest pose, in each solution, where that leaves the tool in place


def _frames(joints: np.ndarray) -> np.ndarray:
    turns = np.tile(np.eye(4), (*joints.shape, 1, 1))
    cosine, sine = np.cos(joints + _HAND), np.sin(joints + _HAND)
    turns[..., 0, 0], turns[..., 0, 1], turns[..., 1, 0], turns[..., 1, 1] = cosine, -sine, sine, cosine
    frames = _LINKS @ turns
    for joint in range(1, 7):
        frames[:, joint] = frames[:, joint - 1] @ frames[:, joint]
    return frames


def _quaternion(m: np.ndarray) -> np.ndarray:
    """Each row of 4qqᵀ is a multiple of q; the largest is the best conditioned. Its sign keeps x ≥ 0: the hand down."""
    outer, trace = np.empty((len(m), 4, 4)), np.trace(m, axis1=1, axis2=2)
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = (m - m.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
    outer[:, 1:, 1:] = m + m.swapaxes(1, 2) + (1 - trace)[:, None, None] * np.eye(3)
    q = rotations.normalised(outer[np.arange(len(m)), np.diagonal(outer, axis1=1, axis2=2).argmax(axis=1)])
    return np.where(q[:, 1:2] < 0, -q, q)


def tool_pose(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position and the quaternion in the base's frame, for joints of shape (batch, 7)."""
    tool = _frames(joints)[:, -1]
    return tool[:, :3, 3], _quaternion(tool[:, :3, :3])


def solve(position: np.ndarray, orientation: np.ndarray, start: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Damped least squares from `start`, within the joints' limits. A pose out of reach is only approached."""
    joints = start
    for pull in (_PULL, 0, 0):
        frames = _frames(joints)
        axes, origins, tool = frames[:, :, :3, 2], frames[:, :, :3, 3], frames[:, -1]
        transposed = _LEVER * np.concatenate([rotations.cross(axes, origins[:, -1:] - origins), axes], axis=2)
        jacobian, drift = transposed.swapaxes(1, 2), pull * (rest - joints)[..., None]
        turn = rotations.to_vector(rotations.multiply(orientation, rotations.inverse(_quaternion(tool[:, :3, :3]))))
        error = (_LEVER * np.concatenate([position - tool[:, :3, 3], turn], axis=1))[..., None] - jacobian @ drift
        step = (drift + transposed @ np.linalg.solve(jacobian @ transposed + _DAMPING**2 * np.eye(6), error))[..., 0]
        joints = np.clip(joints + step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / _STRIDE, 1), LOW, HIGH)
    return joints
