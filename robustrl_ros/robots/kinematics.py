"""An arm's tool pose from its joints, and back, over a batch. It works from the robot file, with no simulator."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.robots.description import Robot

_DAMPING = 0.01
_LEVER = np.repeat([1.0, 0.2], 3)  # a radian of error counts as 0.2 m
_STRIDE = 0.2  # rad, the most that a joint moves in one iteration
_PULL = 0.02  # of the way to the rest pose, in each solution, where that leaves the tool in place


class Kinematics:
    """`joints` have the shape (batch, joints), and poses are in the base's frame."""

    def __init__(self, robot: Robot) -> None:
        assert robot.tool
        self.tool, (self.low, self.high) = robot.tool, robot.column("range").T
        lengths, offsets, twists, self._offsets = np.array(robot.tool.dh).T
        self._links = np.array(
            [
                [[1, 0, 0, a], [0, c, -s, -s * d], [0, s, c, c * d], [0, 0, 0, 1]]
                for a, d, c, s in zip(lengths, offsets, np.cos(twists), np.sin(twists), strict=True)
            ]
        )
        self._outline = np.array([(*point, 1) for point in robot.tool.outline]).T

    def _frames(self, joints: np.ndarray) -> np.ndarray:
        turns = np.zeros((*joints.shape, 4, 4))
        cosine, sine = np.cos(joints + self._offsets), np.sin(joints + self._offsets)
        turns[..., 0, 0], turns[..., 0, 1], turns[..., 1, 0], turns[..., 1, 1] = cosine, -sine, sine, cosine
        turns[..., 2, 2] = turns[..., 3, 3] = 1
        frames: np.ndarray = self._links @ turns
        for joint in range(1, joints.shape[1]):
            frames[:, joint] = frames[:, joint - 1] @ frames[:, joint]
        return frames

    def tool_pose(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The position and the quaternion."""
        tool = self._frames(joints)[:, -1]
        return tool[:, :3, 3], _quaternion(tool[:, :3, :3])

    def reach(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tool point, and the height of the lowest part of the hand and of the arm's outer half."""
        frames = self._frames(joints)
        last = frames[:, -1, 2, 3] - self.tool.dh[-1][1] * frames[:, -1, 2, 2]  # that frame lies at the tool point
        links = np.minimum(frames[:, joints.shape[1] // 2 : -1, 2, 3].min(axis=1, initial=np.inf), last)
        hand = (frames[:, -1, 2] @ self._outline).min(axis=1)
        return frames[:, -1, :3, 3], np.minimum(hand, links - self.tool.link_radius)

    def solve(self, position: np.ndarray, orientation: np.ndarray, start: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Damped least squares from `start`, within the joints' limits. A pose out of reach is only approached."""
        joints = start
        for pull in (_PULL, 0, 0):
            frames = self._frames(joints)
            axes, origins, tool = frames[:, :, :3, 2], frames[:, :, :3, 3], frames[:, -1]
            transposed = _LEVER * np.concatenate([rotations.cross(axes, origins[:, -1:] - origins), axes], axis=2)
            jacobian, drift = transposed.swapaxes(1, 2), pull * (rest - joints)[..., None]
            turn = rotations.to_vector(rotations.multiply(orientation, rotations.inverse(_quaternion(tool[:, :3, :3]))))
            error = (_LEVER * np.concatenate([position - tool[:, :3, 3], turn], axis=1))[..., None] - jacobian @ drift
            damped = jacobian @ transposed + _DAMPING**2 * np.eye(6)
            step = (drift + transposed @ np.linalg.solve(damped, error))[..., 0]
            step = step / np.maximum(np.abs(step).max(axis=1, keepdims=True) / _STRIDE, 1)
            joints = np.clip(joints + step, self.low, self.high)
        return joints


def _quaternion(m: np.ndarray) -> np.ndarray:
    """Each row of 4qqᵀ is a multiple of q; the largest is the best conditioned. Its sign keeps x ≥ 0: the hand down."""
    outer, trace = np.empty((len(m), 4, 4)), np.trace(m, axis1=1, axis2=2)
    outer[:, 0, 0] = 1 + trace
    outer[:, 0, 1:] = outer[:, 1:, 0] = (m - m.swapaxes(1, 2))[:, [2, 0, 1], [1, 2, 0]]
    outer[:, 1:, 1:] = m + m.swapaxes(1, 2) + (1 - trace)[:, None, None] * np.eye(3)
    q = rotations.normalised(outer[np.arange(len(m)), np.diagonal(outer, axis1=1, axis2=2).argmax(axis=1)])
    return np.where(q[:, 1:2] < 0, -q, q)
