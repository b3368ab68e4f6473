"""The memory of a stage or a policy.

A state is a dict of batch-first arrays, or of further such dicts. Its owner replaces entries and never changes an
array in place. That is all it takes to drop finished episodes, to publish a state, and to copy it for an attacker.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from robustrl_ros.core.arrays import Array

State = dict[str, Any]


def mapped(state: Mapping[str, Any], function: Callable[[Array], Array]) -> State:
    """A copy of `state` with `function` applied to every array."""
    return {key: mapped(x, function) if isinstance(x, dict) else function(x) for key, x in state.items()}


def keep(state: State, rows: np.ndarray) -> None:
    """Drop every episode but `rows`, in place."""
    for key, x in state.items():
        if isinstance(x, dict):
            keep(x, rows)
        else:
            state[key] = x[rows]


def flattened(state: Mapping[str, Any], prefix: str = "") -> dict[str, Array]:
    flat: dict[str, Array] = {}
    for key, x in state.items():
        flat.update(flattened(x, f"{prefix}{key}|") if isinstance(x, dict) else {prefix + key: x})
    return flat


def nested(flat: Mapping[str, Array]) -> State:
    """Undoes `flattened`, but for dicts that were empty."""
    state: State = {}
    for path, x in flat.items():
        *parents, key = path.split("|")
        level = state
        for parent in parents:
            level = level.setdefault(parent, {})
        level[key] = x
    return state
