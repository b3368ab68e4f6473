"""Gymnasium's spaces as signals. A Dict's entries become `observation/KEY` and `action/KEY`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal


def _parts(space: spaces.Space[Any]) -> Mapping[Any, spaces.Space[Any]] | None:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return space.spaces if isinstance(space, spaces.Dict) else None


def describe(space: spaces.Space[Any], name: str) -> dict[str, Signal]:
    if (parts := _parts(space)) is not None:
        return {key: s for part in parts for key, s in describe(parts[part], f"{name}/{part}").items()}
    if isinstance(space, spaces.Text):
        return {name: Signal((), kind="text", dtype="str", disturbable=False)}
    if isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = np.array(space.start), np.array(space.start + space.n - 1)
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(f"its {name} is a {type(space).__name__}; the harness takes Box, Discrete, Dict and Tuple")
    shape, dtype = tuple(space.shape or ()), np.dtype(space.dtype)
    low, high = low.astype(float), high.astype(float)
    kind: Any = "vector" if dtype.kind == "f" else "image" if dtype == np.uint8 and len(shape) == 3 else "discrete"
    bounded = np.isfinite(low) & np.isfinite(high)
    scale = np.where(bounded, np.where(bounded, high, 0) / 2 - np.where(bounded, low, 0) / 2, 1.0)
    bounds = (low, high) if np.isfinite([low, high]).any() else (None, None)
    goal = name.endswith("/desired_goal")  # the operator's command, in Gymnasium's goal-conditioned environments
    return {
        name: Signal(
            shape, kind=kind, dtype=dtype.name, low=bounds[0], high=bounds[1], disturbable=not goal,
            center=np.clip(0.0, low, high), scale=scale if name.startswith("action") else 1.0,
        )
    }  # fmt: skip


def stack(values: Sequence[Any], space: spaces.Space[Any], name: str) -> dict[str, np.ndarray]:
    """One value of `space` for each episode, as signals."""
    if (parts := _parts(space)) is None:
        return {name: np.array(values, dtype=str if isinstance(space, spaces.Text) else space.dtype)}
    stacked: dict[str, np.ndarray] = {}
    for key, part in parts.items():
        stacked.update(stack([value[key] for value in values], part, f"{name}/{key}"))
    return stacked


def unstack(signals: Signals, index: int | tuple[int, int], space: spaces.Space[Any], name: str) -> Any:
    """One episode's value of `space`."""
    if (parts := _parts(space)) is None:
        value = signals[name][index]
        if isinstance(space, spaces.Discrete | spaces.Text):
            return value.item()
        return np.array(value)
    values = {key: unstack(signals, index, part, f"{name}/{key}") for key, part in parts.items()}
    return values if isinstance(space, spaces.Dict) else tuple(values.values())
