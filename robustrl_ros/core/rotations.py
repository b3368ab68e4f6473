"""Unit quaternions as w, x, y, z on the last axis, for NumPy and torch."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.arrays import Array, like, namespace

_TINY = 1e-24  # under a root: keeps the value and the gradient finite at no rotation

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])  # of each axis


def multiply(a: Array, b: Array) -> Array:
    aw, ax, ay, az = (a[..., i] for i in range(4))
    bw, bx, by, bz = (b[..., i] for i in range(4))
    return namespace(a).stack(
        [
            aw * bw - ax * bx - ay * by - az * bz,
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
        ],
        axis=-1,
    )


def inverse(q: Array) -> Array:
    return q * like([1, -1, -1, -1], q)


def normalised(q: Array) -> Array:
    return q / namespace(q).sqrt((q * q).sum(axis=-1, keepdims=True))


def aligned(q: Array, reference: Array) -> Array:
    """Whichever of q and -q, the same rotation, is nearer to `reference`."""
    return namespace(q).where((q * reference).sum(axis=-1, keepdims=True) < 0, -q, q)


def from_vector(vector: Array) -> Array:
    """The rotation about `vector` by its length, in radians."""
    xp = namespace(vector)
    angle = xp.sqrt((vector * vector).sum(axis=-1, keepdims=True) + _TINY)
    return xp.concatenate([xp.cos(angle / 2), vector * (xp.sin(angle / 2) / angle)], axis=-1)


def to_vector(q: Array) -> Array:
    """The shortest rotation vector of `q`."""
    xp = namespace(q)
    q = xp.where(q[..., :1] < 0, -q, q)
    sine = xp.sqrt((q[..., 1:] * q[..., 1:]).sum(axis=-1, keepdims=True) + _TINY)
    return q[..., 1:] * (2 * xp.arctan2(sine, q[..., :1]) / sine)


def turned(q: Array, vector: Array) -> Array:
    """`q` turned by a rotation vector in its own frame."""
    return multiply(q, from_vector(vector))


def between(q: Array, target: Array) -> Array:
    """The rotation vector for which `turned(q, vector)` is `target`."""
    return to_vector(multiply(inverse(q), target))


def cross(a: Array, b: Array) -> Array:
    return a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT]


def to_body(q: Array, vector: Array) -> Array:
    """A world vector in the frame of a body whose orientation is `q`."""
    twice = 2 * cross(q[..., 1:], vector)
    return vector - q[..., :1] * twice + cross(q[..., 1:], twice)


def to_world(q: Array, vector: Array) -> Array:
    """A vector in the frame of a body whose orientation is `q`, in the world's."""
    twice = 2 * cross(q[..., 1:], vector)
    return vector + q[..., :1] * twice + cross(q[..., 1:], twice)


def down(q: Array) -> Array:
    """The direction of gravity in the frame of a body whose orientation is `q`."""
    w, x, y, z = (q[..., i] for i in range(4))
    return namespace(q).stack([2 * (w * y - x * z), -2 * (y * z + w * x), 2 * (x * x + y * y) - 1], axis=-1)


def tilt(q: Array) -> Array:
    """The angle between a body's own up and the world's."""
    return namespace(q).arccos(namespace(q).clip(-down(q)[..., 2], -1, 1))


def heading(q: Array) -> Array:
    """The yaw: the angle of a body's forward axis about the world's up."""
    w, x, y, z = (q[..., i] for i in range(4))
    return namespace(q).arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def about_vertical(angle: Array) -> Array:
    """The rotation by each `angle` about the world's up."""
    xp = namespace(angle)
    return xp.stack([xp.cos(angle / 2), 0 * angle, 0 * angle, xp.sin(angle / 2)], axis=-1)


def to_heading(q: Array, horizontal: Array) -> Array:
    """Vectors in the world's plane, as their parts along and across a body's heading."""
    xp, east, north, yaw = namespace(q), horizontal[..., 0], horizontal[..., 1], heading(q)
    cos, sin = xp.cos(yaw), xp.sin(yaw)
    return xp.stack([cos * east + sin * north, cos * north - sin * east], axis=-1)
