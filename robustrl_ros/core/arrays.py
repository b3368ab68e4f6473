"""Lets card terms and filters be written once, for NumPy and for torch, without importing torch."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

Array = Any
"""A NumPy array or a torch tensor, batch first."""


def namespace(x: Array) -> Any:
    """`numpy` or `torch`. Both take `axis=` and `keepdims=`, and have `concatenate`, `stack`, `where` and `clip`."""
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def like(values: Any, x: Array) -> Array:
    """`values` with the kind and dtype of `x`."""
    if isinstance(x, np.ndarray):
        return np.asarray(values, dtype=x.dtype)
    return namespace(x).as_tensor(np.array(values) if isinstance(values, np.ndarray) else values, dtype=x.dtype)


def per_row(values: Array, x: Array) -> Array:
    """One value for each episode, shaped to broadcast against `x`."""
    return values.reshape(-1, *(1,) * (x.ndim - 1))
